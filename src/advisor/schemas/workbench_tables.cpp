// Reads the models that NoSQL Workbench exports for DynamoDB.
#include "advisor/schemas/dynamodb_draft.hpp"
#include "advisor/schemas/formats.hpp"

namespace tailrace::keys::schemas {
namespace {

/// Also adds the key's attributes to `table`.
KeyDraft draft_workbench_key(const Value& owner, DynamoDbDraft& table) {
  KeyDraft key{.name = owner["IndexName"],
               .projection_type = owner["Projection"]["ProjectionType"],
               .non_key_attributes = owner["Projection"]["NonKeyAttributes"]};
  const Value keys = owner["KeyAttributes"];
  for (const auto& [kind, given] : keys.node().map()) {
    // Passing over a part of the key would give a wrong verdict without a word.
    if (kind != "PartitionKey" && kind != "SortKey") throw keys.is_not("only a PartitionKey and a SortKey");
    const Value part = keys[kind];
    for (const Value& attribute : given.form() == Node::Form::map ? std::vector{part} : part.items()) {
      (kind == "PartitionKey" ? key.partition_key : key.sort_key).push_back(attribute["AttributeName"]);
      table.attributes.push_back({attribute["AttributeName"], attribute["AttributeType"]});
    }
  }
  const Value capacity = owner["ProvisionedCapacitySettings"];
  for (const auto& [kind, draft] : {std::pair{std::string("Write"), &key.write}, {"Read", &key.read}}) {
    *draft = {capacity["ProvisionedThroughput"][kind + "CapacityUnits"],
              capacity["AutoScaling" + kind]["ScalableTargetRequest"]["MaxCapacity"]};
  }
  return key;
}

TableDefinition read_workbench_table(const Value& table) {
  DynamoDbDraft draft{.billing_mode = table["BillingMode"]};
  draft.table = draft_workbench_key(table, draft);
  for (const Value& index : table["GlobalSecondaryIndexes"].items())
    draft.global_indexes.push_back(draft_workbench_key(index, draft));
  for (const Value& index : table["LocalSecondaryIndexes"].items())
    draft.local_indexes.push_back(draft_workbench_key(index, draft));
  return draft.finish(table["TableName"].text());
}

}  // namespace

std::optional<TableList> list_workbench_tables(const Node& document) {
  if (!document["DataModel"] && !document["ModelMetadata"]) return std::nullopt;
  TableList list{.cause_if_empty = "the NoSQL Workbench model has no DynamoDB table",
                 .remedy_if_empty = "for a Keyspaces model, give the table's CREATE TABLE statement"};
  const Node tables = document["DataModel"];
  for (const Node& table : tables.list()) {
    if (table["KeyAttributes"])
      list.tables.push_back(
          {.id = table["TableName"].text(), .read = [=] { return read_workbench_table(Value(table)); }});
  }
  return list;
}

}  // namespace tailrace::keys::schemas
