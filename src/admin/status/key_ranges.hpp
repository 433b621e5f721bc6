#pragma once

#include "admin/status/observation.hpp"

namespace tailrace::admin {

inline bool overlap(const source::KeyRange& a, const source::KeyRange& b) {
  return a.first <= b.last && b.first <= a.last;
}

/// The hash keys that are in none of the ranges.
std::vector<source::KeyRange> gaps_between(std::vector<source::KeyRange> covered);

/// The hash keys of the stream that no lease is reading or about to read. None if a lease's range is unknown.
std::vector<source::KeyRange> find_uncovered_ranges(const ListedStream& stream, const fleet::TableContents& table);

}  // namespace tailrace::admin
