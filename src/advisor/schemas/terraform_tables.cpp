// Reads the table resources of Terraform's AWS provider.
#include <algorithm>

#include <fmt/format.h>

#include "advisor/schemas/dynamodb_draft.hpp"
#include "advisor/schemas/formats.hpp"
#include "advisor/schemas/keyspaces_draft.hpp"
#include "advisor/schemas/names.hpp"
#include "advisor/schemas/terraform_resources.hpp"

namespace tailrace::keys::schemas {
namespace {

/// The provider fills in some optional arguments itself, so a plan shows them as unknown when they are not set.
Value if_known(const Value& value) { return value.is_unknown() ? Value() : value; }

/// A block that may be given once is a list all the same.
Value only_block(const Value& blocks) {
  if (blocks.node().form() == Node::Form::map) return blocks;
  const std::vector<Value> all = blocks.items();
  return all.empty() ? Value() : all.front();
}

/// A state has empty text for an argument that is not set.
Value if_set(const Value& value) { return value.is("") ? Value() : value; }

/// For a table, an index block of it, or an index that is a resource of its own.
KeyDraft draft_terraform_key(const Value& owner) {
  const Value projection = only_block(owner["projection"]).otherwise(owner);
  KeyDraft key{.name = owner["index_name"].otherwise(owner["name"]),
               .projection_type = projection["projection_type"],
               .non_key_attributes = projection["non_key_attributes"]};
  const Value key_schema = owner["key_schema"];
  if (!key_schema.node().list().empty() || (key_schema.is_unknown() && !if_set(owner["hash_key"]))) {
    for (const Value& part : key_schema.items()) key.add_key(part["attribute_name"], part["key_type"]);
  } else {
    if (if_set(owner["hash_key"])) key.partition_key = {owner["hash_key"]};
    if (if_set(owner["range_key"])) key.sort_key = {owner["range_key"]};
  }
  const Value provisioned = only_block(if_known(owner["provisioned_throughput"]));
  const Value on_demand = only_block(if_known(owner["on_demand_throughput"]));
  for (const auto& [kind, draft] : {std::pair{std::string("write"), &key.write}, {"read", &key.read}}) {
    *draft = {provisioned[kind + "_capacity_units"].otherwise(owner[kind + "_capacity"]),
              {},
              if_known(on_demand["max_" + kind + "_request_units"])};
  }
  return key;
}

Value unknown_owner(const std::string& address) {
  return Value(Node::unknown("several tables have that name, and no region or provider tells them apart"), nullptr,
               "the table of " + address);
}

/// The resources of one plan or state.
class TerraformReader {
 public:
  explicit TerraformReader(std::vector<TerraformResource> resources) : resources_(std::move(resources)) {}

  const std::vector<TerraformResource>& resources() const { return resources_; }

  TableDefinition read(const TerraformResource& resource, const std::string& name) const {
    const std::vector<ScalingTarget> targets = scaling_targets(resource);
    TableDefinition definition = resource.type == "aws_dynamodb_table"
                                     ? read_dynamodb(resource, name, targets)
                                     : read_keyspaces(Value(resource.attributes()), name, targets);
    for (const ScalingTarget& target : targets) {
      if (target.resource_id.is_unknown()) note_unmatched_target(target, definition);
    }
    return definition;
  }

 private:
  struct Part {
    const TerraformResource* resource;
    Value attributes;
  };

  std::vector<Part> all_of_type(std::string_view type) const {
    std::vector<Part> found;
    for (const TerraformResource& resource : resources_) {
      if (resource.type == type && resource.values.type() == Json::Type::object)
        found.emplace_back(&resource, Value(resource.attributes(), nullptr, resource.address));
    }
    return found;
  }

  std::vector<ScalingTarget> scaling_targets(const TerraformResource& table) const {
    std::vector<ScalingTarget> targets;
    for (const Part& part : all_of_type("aws_appautoscaling_target")) {
      const Value& target = part.attributes;
      const std::string dimension = target["scalable_dimension"].known_text();
      if (!dimension.ends_with("CapacityUnits")) continue;
      const auto maximum = [this, &table, part] {
        const std::optional<bool> is_own = belongs_to(*part.resource, table, resources_);
        if (!is_own) return unknown_owner(part.resource->address);
        return *is_own ? part.attributes["max_capacity"] : Value();
      };
      targets.push_back(
          {target["resource_id"].node(), dimension, maximum, [target] { return target["min_capacity"]; }});
    }
    return targets;
  }

  TableDefinition read_dynamodb(const TerraformResource& resource, const std::string& name,
                                const std::vector<ScalingTarget>& targets) const {
    const Value table(resource.attributes());
    DynamoDbDraft draft{.table = draft_terraform_key(table), .billing_mode = if_set(table["billing_mode"])};
    for (const Value& attribute : table["attribute"].items())
      draft.attributes.push_back({attribute["name"], attribute["type"]});
    for (const Value& index : table["local_secondary_index"].items())
      draft.local_indexes.emplace_back(draft_terraform_key(index)).partition_key = draft.table.partition_key;
    const Value blocks = table["global_secondary_index"];
    for (const Value& index : if_known(blocks).items()) {
      // When an index changes, the provider's plan can have an empty block where the old one was.
      if (if_set(index["name"])) draft.global_indexes.push_back(draft_terraform_key(index));
    }
    std::vector<std::string> blind_spots;
    for (const auto& [part, index] : all_of_type("aws_dynamodb_global_secondary_index")) {
      const Value owner = index["table_name"];
      if (!owner.is_unknown() && owner.known_text() != name) continue;
      const std::optional<bool> is_own = belongs_to(*part, resource, resources_);
      if (is_own == false) continue;
      if (is_own && !owner.is_unknown()) {
        add_index_resource(index, draft);
      } else {
        const Value unknown = owner.is_unknown() ? owner : unknown_owner(part->address);
        add_sentence(blind_spots, fmt::format("An index was left out: {}.", unknown.why_unknown()));
      }
    }
    draft.apply_scaling(targets, name);
    TableDefinition definition = draft.finish(name);
    definition.blind_spots.append_range(blind_spots);
    if (blocks.is_unknown() && draft.global_indexes.empty())
      definition.notes.emplace_back("The plan leaves global_secondary_index open, as it does for a table without any.");
    return definition;
  }

  static void add_index_resource(const Value& index, DynamoDbDraft& draft) {
    // Once it exists, the table's own state lists it too.
    std::erase_if(draft.global_indexes,
                  [&](const KeyDraft& other) { return is_same_text(other.name.node(), index["index_name"].node()); });
    draft.global_indexes.push_back(draft_terraform_key(index));
    for (const Value& part : index["key_schema"].items())
      draft.attributes.push_back({part["attribute_name"], part["attribute_type"]});
  }

  static TableDefinition read_keyspaces(const Value& table, const std::string& name,
                                        const std::vector<ScalingTarget>& targets) {
    KeyspacesDraft draft;
    const Value schema = only_block(table["schema_definition"]);
    for (const Value& column : schema["column"].items()) draft.columns.push_back({column["name"], column["type"]});
    for (const Value& column : schema["partition_key"].items()) draft.partition_key.push_back(column["name"]);
    for (const Value& column : schema["clustering_key"].items())
      draft.clustering.push_back({column["name"], column["order_by"]});
    for (const Value& column : schema["static_column"].items()) draft.static_columns.push_back(column["name"]);
    const Value capacity = only_block(if_known(table["capacity_specification"]));
    draft.options = {.ttl = only_block(table["ttl"])["status"],
                     .client_timestamps = only_block(table["client_side_timestamps"])["status"],
                     .default_time_to_live = table["default_time_to_live"],
                     .throughput_mode = if_set(if_known(capacity["throughput_mode"])),
                     .write = {capacity["write_capacity_units"]},
                     .read = {capacity["read_capacity_units"]}};
    const std::string keyspace = table["keyspace_name"].known_text();
    apply_scaling(targets, fmt::format("keyspace/{}/table/{}", keyspace, name), draft.options.write,
                  draft.options.read);
    return draft.finish(keyspace, name);
  }

  std::vector<TerraformResource> resources_;
};

/// For `module.store.aws_dynamodb_table.this[0]`: that without the index, `module.store`, `aws_dynamodb_table.this`
/// and `this`.
std::vector<std::string> shorter_addresses(const TerraformResource& resource) {
  const std::string& address = resource.address;
  const size_t type = address.find(resource.type + ".");
  if (type == std::string::npos) return {};
  const std::string own = address.substr(type, address.find('[', type) - type);
  std::vector<std::string> names{address.substr(0, type) + own, own, own.substr(resource.type.size() + 1)};
  if (type > 0) names.push_back(address.substr(0, type - 1));
  return names;
}

}  // namespace

std::optional<TableList> list_terraform_tables(const Json& document) {
  std::optional<std::vector<TerraformResource>> resources = terraform_resources(document);
  if (!resources) return std::nullopt;
  const auto reader = std::make_shared<const TerraformReader>(std::move(*resources));
  TableList list{
      .cause_if_empty = "what Terraform has planned or deployed has no aws_dynamodb_table or aws_keyspaces_table",
      .remedy_if_empty =
          "run `terraform plan -out=plan && terraform show -json plan` where the table is defined, "
          "with no -target that leaves it out"};
  for (const TerraformResource& resource : reader->resources()) {
    if (resource.type != "aws_dynamodb_table" && resource.type != "aws_keyspaces_table") continue;
    const std::string attribute = resource.type == "aws_dynamodb_table" ? "name" : "table_name";
    const Json given = resource.values[attribute];
    const std::string name(given.type() == Json::Type::string ? given.text() : "");
    ListedTable& table = list.tables.emplace_back(resource.address, "", shorter_addresses(resource));
    (std::ranges::contains(resource.sensitive, attribute) ? table.aliases.emplace_back() : table.name) = name;
    if (const Json keyspace = resource.values["keyspace_name"]; keyspace.type() == Json::Type::string)
      table.aliases.push_back(fmt::format("{}.{}", keyspace.text(), name));
    table.read = [reader, &resource, name] {
      const std::string stand_in = resource.type == "aws_dynamodb_table" ? dynamodb_name_like(resource.address)
                                                                         : keyspaces_name_like(resource.address);
      TableDefinition definition = reader->read(resource, name.empty() ? stand_in : name);
      if (name.empty())
        definition.notes.emplace_back("The table goes by its address, since its name is not known yet.");
      return definition;
    };
  }
  return list;
}

}  // namespace tailrace::keys::schemas
