// What a table's items show without any traffic. They are collected as one write each, at no particular time.
#pragma once

#include <string>
#include <vector>

#include "advisor/target_model.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// Keeps the largest of the items that are near the limit on their size.
class LargeItems {
 public:
  LargeItems(Service service, const Options& options);

  bool is_near_limit(uint64_t bytes) const { return bytes * 5 >= limit_ * 4; }
  void add(std::vector<std::string> key, uint64_t bytes);
  /// Gives the report the items, and a warning if there are any.
  void report_to(Report& report) const;

 private:
  uint64_t limit_;
  uint32_t top_;
  uint64_t count_ = 0;
  std::vector<StoredItems> largest_;
};

/// Of one of the model's key schemas.
Contents measure_contents(const TargetModel& model, size_t key_schema, const Traffic& items, const Options& options);

/// Gives the report a warning if several items have one primary key, as under a key that is not the table's own.
void warn_of_repeated_keys(std::vector<uint64_t> key_digests, Report& report);

/// Item collections near their limit, and keys with few values that no traffic was replayed on.
std::vector<std::string> warn_of_contents(const TargetModel& model, const Report& report);

/// Replaces the items' writes with some seconds of traffic at the rates in `options`, spread evenly over the items.
/// Without rates, that leaves none.
void spread_rates(Traffic& items, const Options& options);

}  // namespace tailrace::keys
