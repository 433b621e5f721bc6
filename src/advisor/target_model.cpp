#include "advisor/target_model.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tables/rows/capacity.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

void QuotaChecker::add_violation(std::string_view quota, uint64_t limit, uint64_t actual) {
  auto violation = std::ranges::find(violations, quota, &Violation::quota);
  if (violation == violations.end()) {
    violation = violations.insert(
        violation,
        {.quota = std::string(quota), .limit = limit, .first_line = place.line, .first_file = std::string(place.file)});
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

std::shared_ptr<const TargetModel> model_of(const TableDefinition& definition) {
  const auto* dynamodb = std::get_if<DynamoDbDefinition>(&definition.table);
  const std::shared_ptr<TargetModel> model =
      dynamodb != nullptr ? dynamodb_model(*dynamodb) : keyspaces_model(std::get<cql::Table>(definition.table));
  model->notes = definition.notes;
  model->blind_spots.append_range(definition.blind_spots);
  return model;
}

Service Target::service() const { return model_->service; }

Target Target::from_schema_file(const std::string& path, std::string_view table) {
  return Target(model_of(read_schema_file(path, table)));
}

Target Target::keyspaces(std::string_view cql, std::string_view table) {
  return Target(keyspaces_model(cql::parse_table(cql, table)));
}

Target Target::dynamodb_from_json(std::string_view json) { return Target(model_of(read_schema(json))); }

Target Target::dynamodb(const DynamoDbKey& table, const std::vector<DynamoDbKey>& indexes) {
  const auto defined = [](const DynamoDbKey& key) {
    KeyDefinition definition{.name = key.name};
    if (!key.partition_key.empty()) definition.partition_key = {key.partition_key};
    if (!key.sort_key.empty()) definition.sort_key = {key.sort_key};
    return definition;
  };
  return Target(
      dynamodb_model({defined(table), indexes | std::views::transform(defined) | std::ranges::to<std::vector>()}));
}

}  // namespace tailrace::keys
