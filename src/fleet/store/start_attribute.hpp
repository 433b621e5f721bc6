#pragma once

#include "tailrace/position.hpp"

namespace tailrace::fleet {

/// Where a lease with this checkpoint keeps its start time. Operators rewind a KCL application by setting TRIM_HORIZON
/// by hand, and the time that was stored for LATEST must not outlive that.
inline const char* start_attribute(const Position& checkpoint) {
  return checkpoint == Position::trim_horizon() ? "tailraceSkipTo" : "tailraceStartAt";
}

/// Marks a lease that is stored at TRIM_HORIZON but stands for `latest`, as of its start time. Java takes a stored
/// LATEST to mean the tip at the moment when it gets the lease, and would skip whatever has arrived since.
inline constexpr const char* latest_attribute = "tailraceLatest";

/// Followed by a stream's id, on `Migration3.0`.
inline constexpr std::string_view stream_start_prefix = "tailraceStartAt:";

}  // namespace tailrace::fleet
