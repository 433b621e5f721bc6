#include "advisor/schemas/template_resources.hpp"

namespace tailrace::keys::schemas {
namespace {

/// `kind` is Read or Write.
CapacityDraft global_table_capacity(const Value& owner, const std::string& kind) {
  const Value provisioned = owner[kind + "ProvisionedThroughputSettings"];
  return {provisioned[kind + "CapacityUnits"], provisioned[kind + "CapacityAutoScalingSettings"]["MaxCapacity"],
          owner[kind + "OnDemandThroughputSettings"]["Max" + kind + "RequestUnits"]};
}

Value deciding_limit(const CapacityDraft& capacity) {
  return capacity.auto_scaling_maximum.otherwise(capacity.provisioned).otherwise(capacity.on_demand_maximum);
}

/// `owners` are the table, or one of its indexes, in each replica. `shared` is for those that set no limit.
CapacityDraft lowest_read_capacity(const std::vector<Value>& owners, const CapacityDraft& shared) {
  std::optional<CapacityDraft> lowest;
  const auto units = [](const CapacityDraft& each) {
    return deciding_limit(each).positive_number().value_or(UINT64_MAX);
  };
  for (const Value& owner : owners) {
    CapacityDraft capacity = global_table_capacity(owner, "Read");
    if (!deciding_limit(capacity)) capacity = shared;
    if (deciding_limit(capacity).is_unknown()) return capacity;
    if (!lowest || units(capacity) < units(*lowest)) lowest = capacity;
  }
  return lowest.value_or(shared);
}

}  // namespace

DynamoDbDraft draft_global_table(const Value& properties) {
  DynamoDbDraft draft = draft_dynamodb_table(properties);
  const auto limit = [](KeyDraft& key, const Value& owner, const std::vector<Value>& in_replicas) {
    key.write = global_table_capacity(owner, "Write");
    key.read = lowest_read_capacity(in_replicas, global_table_capacity(owner, "Read"));
  };
  std::vector<Value> replicas = properties["Replicas"].items();
  // Further regions often hang on a condition, and an on-demand table seldom limits its reads.
  if (draft.billing_mode.is("pay_per_request")) std::erase_if(replicas, std::mem_fn(&Value::is_unknown));
  limit(draft.table, properties, replicas);
  const std::vector<Value> indexes = properties["GlobalSecondaryIndexes"].items();
  for (size_t i = 0; i < indexes.size(); ++i) {
    std::vector<Value> in_replicas;
    for (const Value& replica : replicas) {
      for (const Value& index : replica["GlobalSecondaryIndexes"].items()) {
        if (index.is_unknown() || index["IndexName"].node().text() == draft.global_indexes[i].name.node().text())
          in_replicas.push_back(index);
      }
    }
    limit(draft.global_indexes[i], indexes[i], in_replicas);
  }
  return draft;
}

DynamoDbDraft draft_simple_table(const Value& properties) {
  DynamoDbDraft draft = draft_dynamodb_table(properties);
  const Value key = properties["PrimaryKey"];
  const Value name = key ? key["Name"] : Value(Node("id"));
  draft.table.partition_key = {name};
  const Value type = key["Type"];
  if (type.is("string") || type.is("number") || type.is("binary")) {
    draft.attributes.push_back({name, Value(Node(type.is("string") ? "S" : type.is("number") ? "N" : "B"))});
  } else if (type.is_unknown()) {
    draft.attributes.push_back({name, type});
  } else if (type) {
    throw type.is_not("String, Number or Binary");
  }
  return draft;
}

KeyspacesDraft draft_cassandra_table(const Value& properties) {
  KeyspacesDraft draft;
  const auto add = [&](const Value& column) {
    return draft.columns.emplace_back(column["ColumnName"], column["ColumnType"]).name;
  };
  for (const Value& column : properties["PartitionKeyColumns"].items()) draft.partition_key.push_back(add(column));
  for (const Value& part : properties["ClusteringKeyColumns"].items())
    draft.clustering.push_back({add(part["Column"]), part["OrderBy"]});
  for (const Value& column : properties["RegularColumns"].items()) add(column);
  const auto capacity = [&](const std::string& kind) -> CapacityDraft {
    const Value scaling = properties["AutoScalingSpecifications"][kind + "CapacityAutoScaling"];
    return {properties["BillingMode"]["ProvisionedThroughput"][kind + "CapacityUnits"],
            maximum_unless_disabled(scaling["MaximumUnits"], scaling["AutoScalingDisabled"])};
  };
  draft.options = {.client_timestamps = properties["ClientSideTimestampsEnabled"],
                   .default_time_to_live = properties["DefaultTimeToLive"],
                   .throughput_mode = properties["BillingMode"]["Mode"],
                   .write = capacity("Write"),
                   .read = capacity("Read")};
  return draft;
}

}  // namespace tailrace::keys::schemas
