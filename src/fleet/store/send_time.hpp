// When a leader sent a write, by its own monotonic clock. It stores that with its heartbeats and with the renewals of
// its own leases. Nobody else can read that clock, but the difference between two readings means the same everywhere.
#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"
#include "tailrace/item.hpp"

namespace tailrace::fleet {

inline constexpr const char* send_time_attribute = "tailraceSentAt";

struct SendTime {
  /// Names one process's clock. Readings of different clocks say nothing about each other.
  std::string clock;
  int64_t millis = 0;

  bool operator==(const SendTime&) const = default;
};

/// `write` is what changes with each write of the item: a lease's counter, or the lock's version. Java and release
/// 0.1.0 keep the attribute when they update an item, so a time counts only beside the write that stored it.
std::string format_send_time(const SendTime& time, std::string_view write);
std::optional<SendTime> read_send_time(const Item& item, std::string_view write);

}  // namespace tailrace::fleet
