#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <unordered_map>

#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

/// Counts by the second of the clock.
class CountBySecond {
 public:
  void add(Time time) {
    ++total_;
    peak_ = std::max(peak_, ++counts_[std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count()]);
  }
  uint64_t total() const { return total_; }
  uint64_t peak() const { return peak_; }

 private:
  std::unordered_map<int64_t, uint64_t> counts_;
  uint64_t total_ = 0;
  uint64_t peak_ = 0;
};

/// How many of each kind the input had.
struct InputCounts {
  uint64_t changes = 0;
  uint64_t exported_changes = 0;
  uint64_t expiries = 0;
  // CloudTrail's.
  uint64_t logged_requests = 0;
  uint64_t logged_writes = 0;
  CountBySecond keyless_writes{}, keyless_reads{};
  uint64_t refused_events = 0;
  uint64_t keyspaces_events = 0;
  uint64_t other_events = 0;
  /// The first few of the regions and the accounts that the table's events name.
  std::set<std::string, std::less<>> regions{}, accounts{};
  /// Items in DynamoDB's JSON, whether they were taken as items or replayed.
  uint64_t typed_items = 0;
  /// The pages of a Scan's reply, and those that said that no more follow.
  uint64_t scan_pages = 0;
  uint64_t last_scan_pages = 0;
  /// Rows that name no table, and so are wanted whichever is chosen.
  uint64_t unnamed = 0;
  uint64_t skipped = 0;
  std::string first_skipped{};
};

/// Adds notes on what was read and left out, and blind spots where that could change the verdict.
void describe_counts(const InputCounts& counts, Report& report);

/// For input that gave nothing to report on. Throws `Errc::invalid_argument` with the reason.
[[noreturn]] void refuse_as_empty(const InputCounts& counts);

}  // namespace tailrace::keys
