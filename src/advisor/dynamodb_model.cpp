#include <algorithm>

#include <fmt/format.h>

#include "advisor/target_model.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tables/rows/capacity.hpp"
#include "tables/rows/keyspaces_size.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

using Form = Field::Form;

constexpr size_t max_indexes = 25;

/// As `dynamodb::attribute_size`, but from the row itself: building an item for each write would be too slow.
uint64_t dynamodb_value_size(const Field& value) {
  if (value.form == Form::null || value.form == Form::boolean) return 1;
  if (value.is_scalar()) {
    if (value.form == Form::string || !dynamodb::parse_decimal(value.text)) return value.text.size();
    return dynamodb::attribute_size("n", AttributeValue::Number{std::string(value.text)}) - 1;
  }
  uint64_t bytes = 3;
  value.for_each_child([&](const Field& child) { bytes += 1 + child.name.size() + dynamodb_value_size(child); });
  return bytes;
}

uint64_t attribute_size(const Field& field) {
  return field.form == Form::absent ? 0 : field.name.size() + dynamodb_value_size(field);
}

std::string json_string(std::string_view text) { return JsonWriter().value(text).take(); }

class DynamoDbModel final : public TargetModel {
 public:
  DynamoDbModel() {
    service = Service::dynamodb;
    assumptions = {
        "Each row is a whole item, with every field of the row. A write is charged by the new item; DynamoDB "
        "charges by the old one if that is larger, and twice in an index whose key changes.",
        "Each partition key has one partition to itself. DynamoDB may put several keys together. It may also split "
        "a busy one by sort key, but not if the sort key keeps rising or the table has a local index."};
  }

  enum class Scope { global, local };

  /// Adds the table's key, and after that each index's.
  KeySchema& add(const KeyDefinition& key, Scope scope = Scope::global) {
    if (key.partition_key.empty())
      throw Error(Errc::invalid_argument, fmt::format("'{}' has no partition key", printable(key.name)));
    if (key_schemas.size() + local_indexes.size() > max_indexes)
      throw Error(Errc::limit_exceeded, "a table may have at most 25 indexes");
    KeySchema key_schema{.name = key.name,
                         .overwrites = key_schemas.empty(),
                         .max_write_units = key.max_write_units,
                         .max_read_units = key.max_read_units,
                         .projected = key.projected};
    for (const std::string& name : key.partition_key) key_schema.partition_key.push_back(add_column(name));
    for (const std::string& name : key.sort_key) key_schema.sort_key.push_back(add_column(name));
    return (scope == Scope::local ? local_indexes : key_schemas).emplace_back(std::move(key_schema));
  }

  void set_type(std::string_view name, std::string_view type) {
    const auto found = std::ranges::find(columns, name, &cql::Column::name);
    if (found != columns.end() && type != "S") found->type.kind = type == "N" ? cql::Kind::decimal : cql::Kind::blob;
  }

  void measure(const Write& write, std::span<WriteSize> sizes, QuotaChecker& quotas) const override {
    uint64_t item = 0;
    write.row.for_each_member([&](const Field& member) { item += attribute_size(member); });
    item = write.stated_bytes.value_or(item);
    uint64_t longest_partition_key = 0;
    uint64_t longest_sort_key = 0;
    const auto measure_entry = [&](const KeySchema& index) {
      longest_partition_key = std::max(longest_partition_key, key_size(index.partition_key, write));
      longest_sort_key = std::max(longest_sort_key, key_size(index.sort_key, write));
      return index.projected ? projected_size(index, write) : item;
    };
    for (size_t i = 0; i < key_schemas.size(); ++i) sizes[i] = {measure_entry(key_schemas[i])};
    uint64_t with_local_entries = item;
    for (const KeySchema& index : local_indexes) {
      const uint64_t bytes = measure_entry(index);
      if (key_size(index.sort_key, write) == 0) continue;
      sizes[0].extra_units += write_units(bytes);
      with_local_entries += bytes;
    }
    quotas.check("item bytes", dynamodb::max_item_bytes, with_local_entries);
    quotas.check("partition key bytes", 2048, longest_partition_key);
    quotas.check("sort key bytes", 1024, longest_sort_key);
  }

  std::optional<ChangedSchema> apply(const KeySchema& key_schema, const KeyChange& change) const override {
    const std::string& old_key = columns[key_schema.partition_key.front()].name;
    const KeySuffix suffix = key_suffix(change);
    const std::string new_key = unused_name(old_key + "_" + suffix.name);
    std::string schema = fmt::format(R"({{"AttributeName": {}, "KeyType": "HASH"}})", json_string(new_key));
    for (const size_t sort : key_schema.sort_key) {
      schema += fmt::format(",\n  {{\"AttributeName\": {}, \"KeyType\": \"RANGE\"}}", json_string(columns[sort].name));
    }
    return ChangedSchema{.partition_key = {new_key},
                         .definition = fmt::format("{} (S) = {} + \"#\" + {}\n\"KeySchema\": [\n  {}\n]", new_key,
                                                   old_key, suffix.formula, schema),
                         .added_bytes = new_key.size() + 1 + suffix.bytes};
  }

 private:
  size_t add_column(const std::string& name) {
    if (!std::ranges::contains(columns, name, &cql::Column::name)) columns.push_back({.name = name});
    return static_cast<size_t>(std::ranges::find(columns, name, &cql::Column::name) - columns.begin());
  }

  uint64_t key_size(const std::vector<size_t>& key, const Write& write) const {
    if (key.empty() || !write.values[key.front()]->is_scalar()) return 0;
    const Field& value = *write.values[key.front()];
    return columns[key.front()].type.kind == cql::Kind::blob ? blob_size(value.text) : dynamodb_value_size(value);
  }

  uint64_t projected_size(const KeySchema& index, const Write& write) const {
    uint64_t bytes = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      const auto has = [&](const KeySchema& key_schema) {
        return std::ranges::contains(key_schema.partition_key, i) || std::ranges::contains(key_schema.sort_key, i);
      };
      if (has(key_schemas.front()) || has(index)) bytes += attribute_size(*write.values[i]);
    }
    write.row.for_each_member([&](const Field& member) {
      if (std::ranges::contains(*index.projected, member.name)) bytes += attribute_size(member);
    });
    return bytes;
  }
};

}  // namespace

std::shared_ptr<TargetModel> dynamodb_model(const DynamoDbDefinition& definition) {
  auto model = std::make_shared<DynamoDbModel>();
  model->add(definition.table);
  for (const KeyDefinition& index : definition.global_indexes) model->add(index);
  for (const KeyDefinition& index : definition.local_indexes) model->add(index, DynamoDbModel::Scope::local);
  for (const auto& [name, type] : definition.key_types) model->set_type(name, type);
  return model;
}

}  // namespace tailrace::keys
