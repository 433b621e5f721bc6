#include "advisor/schemas/dynamodb_draft.hpp"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "advisor/schemas/names.hpp"

namespace tailrace::keys::schemas {
namespace {

constexpr size_t max_index_key_attributes = 4;

KeyDraft draft_key(const Value& owner) {
  KeyDraft key{.name = owner["IndexName"],
               .projection_type = owner["Projection"]["ProjectionType"],
               .non_key_attributes = owner["Projection"]["NonKeyAttributes"],
               .item_count = owner["ItemCount"],
               .size_bytes = owner["IndexSizeBytes"].otherwise(owner["TableSizeBytes"])};
  for (const Value& part : owner["KeySchema"].items()) key.add_key(part["AttributeName"], part["KeyType"]);
  const Value provisioned = owner["ProvisionedThroughput"];
  const Value on_demand = owner["OnDemandThroughput"];
  key.write = {provisioned["WriteCapacityUnits"], {}, on_demand["MaxWriteRequestUnits"]};
  key.read = {provisioned["ReadCapacityUnits"], {}, on_demand["MaxReadRequestUnits"]};
  return key;
}

const Value* first_unknown(const std::vector<Value>& values) {
  const auto found = std::ranges::find_if(values, &Value::is_unknown);
  return found == values.end() ? nullptr : &*found;
}

std::vector<std::string> texts_of(const std::vector<Value>& values) {
  std::vector<std::string> texts;
  texts.reserve(values.size());
  for (const Value& value : values) texts.push_back(value.text());
  return texts;
}

/// `owner` begins the message.
void check_key(const KeyDefinition& key, std::string_view owner, size_t max_attributes) {
  if (key.partition_key.empty())
    throw Error(Errc::invalid_argument, fmt::format("{} has no partition key", owner), "give it a HASH attribute");
  std::set<std::string_view> used;
  for (const auto& [kind, names] : {std::pair{"partition", &key.partition_key}, {"sort", &key.sort_key}}) {
    if (names->size() > max_attributes) {
      throw Error(Errc::invalid_argument, fmt::format("{} has {} attributes in its {} key", owner, names->size(), kind),
                  "DynamoDB allows one, or up to four in a global index");
    }
    for (const std::string& name : *names) {
      if (!used.insert(name).second)
        throw Error(Errc::invalid_argument, fmt::format("{} has '{}' twice in its key", owner, name));
    }
  }
}

KeyDefinition finish_key(const KeyDraft& draft, std::string name) {
  KeyDefinition key{
      .name = std::move(name), .partition_key = texts_of(draft.partition_key), .sort_key = texts_of(draft.sort_key)};
  const std::optional<uint64_t> items = draft.item_count.positive_number();
  const std::optional<uint64_t> bytes = draft.size_bytes.positive_number();
  if (items && bytes) key.stored = {*items, *bytes};
  return key;
}

std::optional<std::vector<std::string>> projected_attributes(const KeyDraft& index, TableDefinition& definition) {
  const Value& type = index.projection_type;
  if (!type || type.is("all")) return std::nullopt;
  if (type.is("keys_only")) return std::vector<std::string>();
  if (!type.is("include") && !type.is_unknown()) throw type.is_not("ALL, KEYS_ONLY or INCLUDE");
  const std::vector<Value> names = index.non_key_attributes.items();
  const Value* unknown = type.is_unknown() ? &type : first_unknown(names);
  if (unknown == nullptr) return texts_of(names);
  add_sentence(definition.notes, fmt::format("An index is taken to hold every attribute: {}.", unknown->why_unknown()));
  return std::nullopt;
}

/// Gives each index a name that no other has, and keeps the schema's own where it can.
class IndexNamer {
 public:
  explicit IndexNamer(const DynamoDbDraft& table) {
    for (const auto* indexes : {&table.global_indexes, &table.local_indexes}) {
      for (const KeyDraft& index : *indexes) {
        if (index.name.node().is_text()) taken_.insert(index.name.node().text());
      }
    }
    unclaimed_ = taken_;
  }

  std::string name_of(const KeyDraft& index, TableDefinition& definition) {
    const bool is_known = !index.name.is_unknown();
    if (is_known && is_usable_name(index.name.text()) && unclaimed_.erase(index.name.text()) > 0)
      return index.name.text();
    std::vector<std::string> key = texts_of(index.partition_key);
    key.append_range(texts_of(index.sort_key));
    std::string name = dynamodb_name_like(fmt::format("by-{}", fmt::join(key, "-")), taken_);
    taken_.insert(name);
    const std::string why = is_known ? fmt::format("{} is invalid, or is another index's too", index.name.path())
                                     : index.name.why_unknown();
    add_sentence(definition.notes, fmt::format("An index is called {} here, after its key: {}.", name, why));
    return name;
  }

 private:
  std::set<std::string> taken_, unclaimed_;
};

/// Nothing, and a blind spot, if its key is unknown.
std::optional<KeyDefinition> finish_index(const KeyDraft& draft, size_t max_attributes, IndexNamer& namer,
                                          TableDefinition& definition) {
  for (const Value* unknown : {first_unknown(draft.partition_key), first_unknown(draft.sort_key)}) {
    if (unknown == nullptr) continue;
    add_sentence(definition.blind_spots, fmt::format("An index was left out: {}.", unknown->why_unknown()));
    return std::nullopt;
  }
  KeyDefinition index = finish_key(draft, namer.name_of(draft, definition));
  check_key(index, fmt::format("index '{}'", index.name), max_attributes);
  index.projected = projected_attributes(draft, definition);
  return index;
}

void add_key_type(const DynamoDbDraft::Attribute& attribute, DynamoDbDefinition& table, TableDefinition& definition) {
  for (const Value& part : {attribute.name, attribute.type}) {
    if (!part.is_unknown()) continue;
    return add_sentence(definition.notes, fmt::format("A key is taken to be a String: {}.", part.why_unknown()));
  }
  const std::string& type = attribute.type.text();
  if (type != "S" && type != "N" && type != "B") throw attribute.type.is_not("S, N or B");
  table.key_types.emplace(attribute.name.text(), type);
}

}  // namespace

void KeyDraft::add_key(const Value& attribute, const Value& key_type) {
  if (key_type.is_unknown()) return partition_key.push_back(key_type);
  if (!key_type.is("hash") && !key_type.is("range")) throw key_type.is_not("HASH or RANGE");
  (key_type.is("hash") ? partition_key : sort_key).push_back(attribute);
}

void DynamoDbDraft::apply_scaling(const std::vector<ScalingTarget>& targets, std::string_view table_name) {
  schemas::apply_scaling(targets, fmt::format("table/{}", table_name), table.write, table.read);
  const std::string prefix = fmt::format("table/{}/index/", table_name);
  std::set<std::string> ids;
  for (KeyDraft& index : global_indexes)
    schemas::apply_scaling(targets, *ids.insert(prefix + index.name.node().text()).first, index.write, index.read);
  const bool has_unknown_name = std::ranges::any_of(global_indexes, &Value::is_unknown, &KeyDraft::name);
  for (const ScalingTarget& target : targets) {
    const std::string& id = target.resource_id.text();
    if (id.starts_with(prefix) && !ids.contains(id) &&
        (has_unknown_name || id.find("${", prefix.size()) != std::string::npos))
      add_sentence(notes, "An auto scaling target was left out, since which index it is for is not known.");
  }
}

TableDefinition DynamoDbDraft::finish(std::string name) const {
  TableDefinition definition{.table = {}, .notes = notes};
  if (!is_usable_name(name)) {
    name = dynamodb_name_like(name);
    add_sentence(definition.notes, fmt::format("The table is called {} here, since its own name is invalid.", name));
  }
  IndexNamer namer(*this);
  const auto limit = [&](KeyDefinition& key, const KeyDraft& draft) {
    key.max_write_units = most_units(draft.write, billing_mode, definition);
    key.max_read_units = most_units(draft.read, billing_mode, definition);
    if (billing_mode && !billing_mode.is("provisioned")) return;
    key.provisioned_write_units = draft.write.provisioned.positive_number();
    key.provisioned_read_units = draft.read.provisioned.positive_number();
  };
  DynamoDbDefinition whole{finish_key(table, std::move(name))};
  check_key(whole.table, "it", 1);
  limit(whole.table, table);
  const Value units = table.write.auto_scaling_maximum.otherwise(table.write.provisioned);
  whole.is_provisioned = billing_mode ? billing_mode.is("provisioned") : units.is_unknown() || units.positive_number();
  for (const KeyDraft& draft : global_indexes) {
    std::optional<KeyDefinition> index = finish_index(draft, max_index_key_attributes, namer, definition);
    if (!index) continue;
    limit(*index, draft);
    if (whole.is_provisioned && !draft.write.provisioned && !draft.write.auto_scaling_maximum)
      add_sentence(definition.notes,
                   fmt::format("The index {} has no capacity of its own to be checked.", index->name));
    whole.global_indexes.push_back(std::move(*index));
  }
  for (const KeyDraft& draft : local_indexes) {
    std::optional<KeyDefinition> index = finish_index(draft, 1, namer, definition);
    if (!index) continue;
    if (index->partition_key != whole.table.partition_key || index->sort_key.empty()) {
      throw Error(Errc::invalid_argument,
                  fmt::format("local index '{}' must have the table's partition key, and a sort key", index->name),
                  "make it a global index if it needs another key");
    }
    whole.local_indexes.push_back(std::move(*index));
  }
  for (const Attribute& attribute : attributes) add_key_type(attribute, whole, definition);
  if (has_vector_indexes) definition.notes.emplace_back("The table's vector indexes are not modelled.");
  definition.table = std::move(whole);
  return definition;
}

DynamoDbDraft draft_dynamodb_table(const Value& table) {
  DynamoDbDraft draft{.table = draft_key(table),
                      .billing_mode = table["BillingMode"].otherwise(table["BillingModeSummary"]["BillingMode"]),
                      .has_vector_indexes = !table["VectorIndexes"].items().empty()};
  for (const Value& index : table["GlobalSecondaryIndexes"].items()) draft.global_indexes.push_back(draft_key(index));
  for (const Value& index : table["LocalSecondaryIndexes"].items()) draft.local_indexes.push_back(draft_key(index));
  for (const Value& attribute : table["AttributeDefinitions"].items())
    draft.attributes.push_back({attribute["AttributeName"], attribute["AttributeType"]});
  return draft;
}

}  // namespace tailrace::keys::schemas
