#include "advisor/create_table_json.hpp"

#include <ranges>
#include <set>
#include <vector>

#include <fmt/ranges.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace tailrace::keys {
namespace {

using JsonParts = std::vector<std::string>;

std::string json_string(std::string_view text) { return JsonWriter().value(text).take(); }

/// Each part on lines of its own, indented, between the two brackets.
std::string bracketed(std::string_view brackets, const JsonParts& parts) {
  std::string text(1, brackets.front());
  const std::string joined = fmt::to_string(fmt::join(parts, ",\n"));
  for (const std::string_view line : split(joined, '\n')) text += fmt::format("\n  {}", line);
  return text + "\n" + brackets.back();
}

std::string projection_json(const KeyDefinition& index) {
  if (!index.projected || index.projected->empty())
    return fmt::format(R"("Projection": {{"ProjectionType": "{}"}})", index.projected ? "KEYS_ONLY" : "ALL");
  return fmt::format(R"("Projection": {{"ProjectionType": "INCLUDE", "NonKeyAttributes": [{}]}})",
                     fmt::join(*index.projected | std::views::transform(json_string), ", "));
}

void add_capacity(const KeyDefinition& key, bool is_provisioned, JsonParts& members) {
  JsonParts units;
  const auto add = [&](std::string_view name, std::optional<uint64_t> figure) {
    if (figure) units.push_back(fmt::format(R"("{}": {})", name, *figure));
  };
  if (is_provisioned) {
    add("ReadCapacityUnits", key.provisioned_read_units);
    add("WriteCapacityUnits", key.provisioned_write_units);
  } else {
    add("MaxReadRequestUnits", key.max_read_units);
    add("MaxWriteRequestUnits", key.max_write_units);
  }
  if (units.empty()) return;
  members.push_back(
      fmt::format(R"("{}Throughput": {{{}}})", is_provisioned ? "Provisioned" : "OnDemand", fmt::join(units, ", ")));
}

std::string attribute_definitions_json(const DynamoDbDefinition& definition) {
  JsonParts attributes;
  std::set<std::string> listed;
  const auto add_keys = [&](const KeyDefinition& key) {
    for (const std::string& name : std::array{key.partition_key, key.sort_key} | std::views::join) {
      if (!listed.insert(name).second) continue;
      const std::string type = definition.type_of(name);
      attributes.push_back(
          fmt::format(R"({{"AttributeName": {}, "AttributeType": {}}})", json_string(name), json_string(type)));
    }
  };
  add_keys(definition.table);
  std::ranges::for_each(definition.global_indexes, add_keys);
  std::ranges::for_each(definition.local_indexes, add_keys);
  return R"("AttributeDefinitions": )" + bracketed("[]", attributes);
}

}  // namespace

std::string key_schema_json(const KeyDefinition& key) {
  JsonParts parts;
  for (const auto& [names, type] : {std::pair(&key.partition_key, "HASH"), std::pair(&key.sort_key, "RANGE")}) {
    for (const std::string& name : *names)
      parts.push_back(fmt::format(R"({{"AttributeName": {}, "KeyType": "{}"}})", json_string(name), type));
  }
  return R"("KeySchema": )" + bracketed("[]", parts);
}

std::string create_table_json(const DynamoDbDefinition& definition) {
  JsonParts members = {
      R"("TableName": )" + json_string(definition.table.name), attribute_definitions_json(definition),
      key_schema_json(definition.table),
      fmt::format(R"("BillingMode": "{}")", definition.is_provisioned ? "PROVISIONED" : "PAY_PER_REQUEST")};
  add_capacity(definition.table, definition.is_provisioned, members);
  for (const auto* indexes : {&definition.global_indexes, &definition.local_indexes}) {
    const bool are_global = indexes == &definition.global_indexes;
    JsonParts listed;
    for (const KeyDefinition& index : *indexes) {
      JsonParts own = {R"("IndexName": )" + json_string(index.name), key_schema_json(index), projection_json(index)};
      if (are_global) add_capacity(index, definition.is_provisioned, own);
      listed.push_back(bracketed("{}", own));
    }
    if (listed.empty()) continue;
    members.push_back(
        fmt::format(R"("{}SecondaryIndexes": {})", are_global ? "Global" : "Local", bracketed("[]", listed)));
  }
  return bracketed("{}", members);
}

}  // namespace tailrace::keys
