// Reads the requests and the replies of DynamoDB's and Keyspaces' own APIs.
#include <fmt/format.h>

#include "advisor/schemas/dynamodb_draft.hpp"
#include "advisor/schemas/formats.hpp"
#include "advisor/schemas/keyspaces_draft.hpp"

namespace tailrace::keys::schemas {
namespace {

void note_hidden_auto_scaling(TableDefinition& definition, std::string_view operation) {
  definition.notes.push_back(
      fmt::format("{} does not show auto scaling, so the capacity is what was provisioned at that moment. Auto scaling "
                  "may raise it.",
                  operation));
}

TableDefinition read_dynamodb_api_table(const Value& table, std::string name) {
  TableDefinition definition = draft_dynamodb_table(table).finish(std::move(name));
  const bool is_description = table["TableStatus"] || table["TableArn"];
  if (is_description && std::get<DynamoDbDefinition>(definition.table).is_provisioned)
    note_hidden_auto_scaling(definition, "DescribeTable");
  return definition;
}

TableDefinition read_keyspaces_api_table(const Value& table, std::string name) {
  KeyspacesDraft draft;
  const Value schema = table["schemaDefinition"];
  for (const Value& column : schema["allColumns"].items()) draft.columns.push_back({column["name"], column["type"]});
  for (const Value& column : schema["partitionKeys"].items()) draft.partition_key.push_back(column["name"]);
  for (const Value& column : schema["clusteringKeys"].items())
    draft.clustering.push_back({column["name"], column["orderBy"]});
  for (const Value& column : schema["staticColumns"].items()) draft.static_columns.push_back(column["name"]);
  const auto capacity = [&](const std::string& kind) -> CapacityDraft {
    const Value scaling = table["autoScalingSpecification"][kind + "CapacityAutoScaling"];
    return draft_keyspaces_capacity(table["capacitySpecification"][kind + "CapacityUnits"], scaling, NameStyle::api);
  };
  draft.options = {.ttl = table["ttl"]["status"],
                   .client_timestamps = table["clientSideTimestamps"]["status"],
                   .default_time_to_live = table["defaultTimeToLive"],
                   .throughput_mode = table["capacitySpecification"]["throughputMode"],
                   .write = capacity("write"),
                   .read = capacity("read")};
  for (const Value& replica : table["replicaSpecifications"].items()) {
    // A reply has the units one level further in than a request.
    const Value units = replica["capacitySpecification"].otherwise(replica)["readCapacityUnits"];
    draft.options.replicas.push_back(
        {replica["region"], draft_keyspaces_capacity(units, replica["readCapacityAutoScaling"], NameStyle::api)});
  }
  TableDefinition definition = draft.finish(table["keyspaceName"].known_text(), std::move(name));
  if (table["resourceArn"] && draft.options.throughput_mode.is("provisioned"))
    note_hidden_auto_scaling(definition, "GetTable");
  return definition;
}

void add_api_table(const Node& document, TableList& list) {
  Node table = document;
  for (const char* wrapper : {"Table", "TableDescription"}) {
    if (document[wrapper]["KeySchema"] || document[wrapper]["TableName"]) table = document[wrapper];
  }
  const bool is_keyspaces = static_cast<bool>(table["schemaDefinition"]);
  if (!is_keyspaces && !table["KeySchema"] && !table["AttributeDefinitions"] && !table["TableStatus"]) return;
  std::string name = table[is_keyspaces ? "tableName" : "TableName"].text();
  if (name.empty()) name = "table";
  const std::string keyspace = table["keyspaceName"].text();
  const auto read = is_keyspaces ? read_keyspaces_api_table : read_dynamodb_api_table;
  list.tables.push_back({.id = keyspace.empty() ? name : keyspace + "." + name, .aliases = {name}, .read = [=] {
                           return read(Value(table), name);
                         }});
}

}  // namespace

std::optional<TableList> list_api_tables(const Node& document) {
  TableList list;
  add_api_table(document, list);
  for (const Node& element : document.list()) add_api_table(element, list);
  return list.tables.empty() ? std::nullopt : std::optional(std::move(list));
}

}  // namespace tailrace::keys::schemas
