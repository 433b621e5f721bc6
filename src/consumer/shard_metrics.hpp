#pragma once

#include "metadata/items.hpp"
#include "metrics/metrics.hpp"

namespace tailrace::consumer {

/// What one shard's reader and handler tell CloudWatch, under Java's names.
class ShardMetrics {
 public:
  ShardMetrics(metrics::Metrics& metrics, const metadata::Lease& lease);

  /// For `KinesisDataFetcher.*`.
  const metrics::Scope& fetches() const { return fetches_; }
  void note_expired_iterator() const { of_stream_.count("ExpiredIterator", 1); }
  void note_lag(Duration lag) const;
  /// One attempt at a batch, or a read that left nothing to deliver. One that failed has processed nothing.
  void note_task(bool succeeded, Instant started, size_t records = 0, size_t bytes = 0) const;
  /// `what` is the name of one of Processor's calls.
  void note_call(std::string_view what, Duration time) const;

 private:
  metrics::Metrics& metrics_;
  metrics::Scope of_shard_;
  metrics::Scope of_stream_;
  metrics::Scope of_application_;
  metrics::Scope fetches_;
};

}  // namespace tailrace::consumer
