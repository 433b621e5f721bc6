#include "advisor/target_model.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tables/rows/capacity.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

void QuotaChecker::add_violation(std::string_view quota, uint64_t limit, uint64_t actual) {
  auto violation = std::ranges::find(violations, quota, &Violation::quota);
  if (violation == violations.end()) {
    violation = violations.insert(violation, {.quota = std::string(quota), .limit = limit, .first_line = line});
  }
  violation->largest = std::max(violation->largest, actual);
  ++violation->rows;
}

uint64_t KeyChange::mean_value_bytes() const {
  return divide_up(column->write_bytes, std::max<uint64_t>(1, column->writes));
}

KeySuffix key_suffix(const KeyChange& change) {
  if (change.kind == Candidate::Kind::time_bucket) {
    return {"minute", "the time, rounded down to a minute", std::string_view("2026-03-01T12:00").size()};
  }
  const std::string& column = change.column->name;
  if (change.kind == Candidate::Kind::added_column) return {column, column, change.mean_value_bytes()};
  return {"shard", fmt::format("(unsigned Murmur3 token of {} mod {})", column, change.shards),
          std::to_string(change.shards - 1).size()};
}

std::string TargetModel::unused_name(std::string wanted) const {
  while (std::ranges::contains(columns, wanted, &cql::Column::name)) wanted += '_';
  return wanted;
}

Target Target::from_schema_file(const std::string& path, std::string_view table) {
  const auto text = read_text_file(path, cql::max_schema_bytes);
  if (text) return trim(*text).starts_with('{') ? dynamodb_from_json(*text) : keyspaces(*text, table);
  if (text.error() == std::errc::file_too_large) throw Error(Errc::limit_exceeded, "the schema is larger than 4 MiB");
  throw Error(Errc::invalid_argument, fmt::format("cannot read '{}': {}", printable(path), text.error().message()));
}

}  // namespace tailrace::keys
