#include "advisor/store.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tailrace::keys {

void Quotas::record(std::string_view quota, uint64_t limit, uint64_t actual) {
  auto violation = std::ranges::find(violations_, quota, &Violation::quota);
  if (violation == violations_.end()) {
    violation = violations_.insert(violation, {.quota = std::string(quota), .limit = limit, .first_line = line_});
  }
  violation->largest = std::max(violation->largest, actual);
  ++violation->rows;
}

std::string Store::unused_name(std::string wanted) const {
  while (std::ranges::contains(columns, wanted, &cql::Column::name)) wanted += '_';
  return wanted;
}

Suffix key_suffix(const Change& change) {
  if (change.kind == Candidate::Kind::added_column) return {change.column, change.column, change.value_bytes};
  if (change.kind == Candidate::Kind::time_bucket) {
    return {"minute", "the time, rounded down to a minute", std::string_view("2026-03-01T12:00").size()};
  }
  return {"shard", fmt::format("(unsigned Murmur3 token of {} mod {})", change.column, change.shards),
          std::to_string(change.shards - 1).size()};
}

}  // namespace tailrace::keys
