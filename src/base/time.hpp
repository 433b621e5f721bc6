#pragma once

#include <chrono>
#include <cstdint>

#include "tailrace/text.hpp"

namespace tailrace {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
/// A reading of this process's monotonic clock. Every timeout and expiry is judged on it.
using Instant = std::chrono::steady_clock::time_point;
/// A calendar time, which may be skewed and may jump.
using WallTime = Timestamp;

/// Only for code that runs outside a Runtime. All else asks `Runtime::wall_time`, which the simulator controls.
inline WallTime system_time() { return std::chrono::floor<WallTime::duration>(std::chrono::system_clock::now()); }

inline int64_t to_millis(Duration duration) { return std::chrono::floor<std::chrono::milliseconds>(duration).count(); }
inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline int64_t epoch_millis(WallTime time) { return time.time_since_epoch().count(); }
inline WallTime from_epoch_millis(int64_t millis) { return WallTime(std::chrono::milliseconds(millis)); }

}  // namespace tailrace
