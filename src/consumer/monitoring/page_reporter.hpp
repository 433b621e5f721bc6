#pragma once

#include "consumer/context.hpp"

namespace tailrace::consumer {

/// Counts and logs what the source found wrong with one shard's pages: records that aged out, and odd ones.
class PageReporter {
 public:
  PageReporter(const Context& context, std::string lease_key) : context_(context), lease_key_(std::move(lease_key)) {}

  /// Throws `Errc::records_lost` if the gap is to stop the worker.
  void report_gap(const source::Gap& gap);
  void report_anomalies(const source::Page& page);

 private:
  const Context& context_;
  std::string lease_key_;
  Instant report_gap_at_ = Instant::min();
  bool told_of_misrouted_ = false;
  bool told_of_malformed_ = false;
};

}  // namespace tailrace::consumer
