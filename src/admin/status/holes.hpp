#pragma once

#include "admin/status/fleet_status.hpp"

namespace tailrace::inspection {

inline bool overlap(const kinesis::HashRange& a, const kinesis::HashRange& b) {
  return a.first <= b.last && b.first <= a.last;
}

/// The hash keys that are in none of the ranges.
std::vector<kinesis::HashRange> gaps_between(std::vector<kinesis::HashRange> covered);

/// The hash keys of the stream that no lease is reading or about to read. None if a lease's range is unknown.
std::vector<kinesis::HashRange> find_holes(const StreamStatus& stream, const fleet::TableContents& table);

}  // namespace tailrace::inspection
