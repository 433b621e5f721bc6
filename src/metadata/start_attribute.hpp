#pragma once

#include "tailrace/position.hpp"

namespace tailrace::metadata {

/// Where a lease with this checkpoint keeps its start time. Operators rewind a KCL application by setting TRIM_HORIZON
/// by hand, and the time that was stored for LATEST must not outlive that.
inline const char* start_attribute(const Position& checkpoint) {
  return checkpoint == Position::trim_horizon() ? "tailraceSkipTo" : "tailraceStartAt";
}

}  // namespace tailrace::metadata
