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

/// The replicas' entries for the index called `name`. An unknown name takes the place of an entry that may be for it.
/// `names` are those of all the table's indexes.
std::vector<Value> index_in_replicas(const Value& name, const std::vector<Value>& replicas,
                                     const std::set<std::string>& names) {
  std::vector<Value> found;
  for (const Value& replica : replicas) {
    for (const Value& index : replica["GlobalSecondaryIndexes"].items()) {
      const Value other = index["IndexName"];
      if (is_same_text(name.node(), other.node())) {
        found.push_back(index);
      } else if (!names.contains(other.node().text()) && (name.is_unknown() || other.is_unknown())) {
        found.push_back(other.is_unknown() ? other : name);
      }
    }
  }
  return found;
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
  std::set<std::string> names;
  for (const KeyDraft& index : draft.global_indexes) names.insert(index.name.node().text());
  for (size_t i = 0; i < indexes.size(); ++i) {
    limit(draft.global_indexes[i], indexes[i], index_in_replicas(draft.global_indexes[i].name, replicas, names));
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
    return draft_keyspaces_capacity(properties["BillingMode"]["ProvisionedThroughput"][kind + "CapacityUnits"], scaling,
                                    NameStyle::cloudformation);
  };
  draft.options = {.client_timestamps = properties["ClientSideTimestampsEnabled"],
                   .default_time_to_live = properties["DefaultTimeToLive"],
                   .throughput_mode = properties["BillingMode"]["Mode"],
                   .write = capacity("Write"),
                   .read = capacity("Read")};
  for (const Value& replica : properties["ReplicaSpecifications"].items()) {
    draft.options.replicas.push_back(
        {replica["Region"], draft_keyspaces_capacity(replica["ReadCapacityUnits"], replica["ReadCapacityAutoScaling"],
                                                     NameStyle::cloudformation)});
  }
  return draft;
}

}  // namespace tailrace::keys::schemas
