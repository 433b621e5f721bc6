#pragma once

#include <cstdint>
#include <string>

#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

/// How many of each kind the input had.
struct InputCounts {
  uint64_t changes = 0;
  uint64_t exported_changes = 0;
  uint64_t expiries = 0;
  // CloudTrail's.
  uint64_t logged_requests = 0;
  uint64_t logged_writes = 0;
  uint64_t logged_without_key = 0;
  uint64_t other_events = 0;
  /// Rows that name no table, and so are wanted whichever is chosen.
  uint64_t unnamed = 0;
  uint64_t skipped = 0;
  std::string first_skipped{};
};

/// Adds notes on what was read and left out, and blind spots where that could change the verdict.
void describe_counts(const InputCounts& counts, Report& report);

}  // namespace tailrace::keys
