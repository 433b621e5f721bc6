#include "advisor/schemas/definition.hpp"

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

/// DescribeTable gives 0 for what is not provisioned, and -1 for no maximum.
KeyDefinition read_key_definition(const Json& json, std::string_view name_member, bool is_on_demand) {
  KeyDefinition key{.name = std::string(json[name_member].text_or("table"))};
  for (const Json& part : json["KeySchema"].elements())
    (part["KeyType"].text() == "HASH" ? key.partition_key : key.sort_key).emplace_back(part["AttributeName"].text());
  if (json["Projection"]["ProjectionType"].text_or("ALL") != "ALL") {
    key.projected.emplace();
    for (const Json& name : json["Projection"]["NonKeyAttributes"].elements()) key.projected->emplace_back(name.text());
  }
  const auto limit = [&](std::string_view provisioned, std::string_view maximum) -> std::optional<uint64_t> {
    const Json units = json["ProvisionedThroughput"][provisioned];
    if (!is_on_demand && units && units.integer() > 0) return units.integer();
    const Json most = json["OnDemandThroughput"][maximum];
    if (most && most.integer() > 0) return most.integer();
    return std::nullopt;
  };
  key.max_write_units = limit("WriteCapacityUnits", "MaxWriteRequestUnits");
  key.max_read_units = limit("ReadCapacityUnits", "MaxReadRequestUnits");
  return key;
}

DynamoDbDefinition read_table_json(std::string_view json) try {
  const JsonDocument document(json);
  const Json table = document["Table"] ? document["Table"] : document.root();
  const Json mode = table["BillingMode"] ? table["BillingMode"] : table["BillingModeSummary"]["BillingMode"];
  const bool is_on_demand = mode.text_or("") == "PAY_PER_REQUEST";
  DynamoDbDefinition definition{read_key_definition(table, "TableName", is_on_demand)};
  definition.is_provisioned = !is_on_demand && table["ProvisionedThroughput"] && definition.table.max_write_units;
  for (const Json& index : table["GlobalSecondaryIndexes"].elements())
    definition.global_indexes.push_back(read_key_definition(index, "IndexName", is_on_demand));
  for (const Json& index : table["LocalSecondaryIndexes"].elements())
    definition.local_indexes.push_back(read_key_definition(index, "IndexName", is_on_demand));
  for (const Json& attribute : table["AttributeDefinitions"].elements())
    definition.key_types.emplace(attribute["AttributeName"].text(), attribute["AttributeType"].text());
  return definition;
} catch (const Error& error) {
  throw Error(Errc::invalid_argument, "the table's definition is unusable: " + error.cause(),
              "give the JSON of a CreateTable request, or what `aws dynamodb describe-table` prints");
}

}  // namespace

TableDefinition read_schema(std::string_view text, std::string_view table, std::string_view /*path*/) {
  if (trim(text).starts_with('{')) return {read_table_json(text)};
  return {cql::parse_table(text, table)};
}

TableDefinition read_schema_file(const std::string& path, std::string_view table) {
  const auto text = read_text_file(path, cql::max_schema_bytes);
  if (text) return read_schema(*text, table, path);
  if (text.error() == std::errc::file_too_large) throw Error(Errc::limit_exceeded, "the schema is larger than 4 MiB");
  throw Error(Errc::invalid_argument, fmt::format("cannot read '{}': {}", printable(path), text.error().message()));
}

}  // namespace tailrace::keys
