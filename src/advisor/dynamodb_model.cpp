#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "advisor/create_table_json.hpp"
#include "advisor/target_model.hpp"
#include "base/text.hpp"
#include "tables/rows/capacity.hpp"
#include "tables/rows/keyspaces_size.hpp"
#include "tailrace/error.hpp"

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

/// Visits each of the item's attributes with its size.
void for_each_attribute(const Image& item, auto visit) {
  size_t position = 0;
  item.row->for_each_member([&](const Field& member) {
    visit(member, item.member_bytes.empty() ? attribute_size(member) : item.member_bytes[position++]);
  });
}

/// These are added up, so that the order of an item's attributes makes no difference.
uint32_t digest_of(const Field& attribute) {
  const std::hash<std::string_view> hash;
  size_t digest = 0;
  for (const Field& part : std::span(&attribute, 1 + attribute.descendants))
    digest = (((digest * 31) + hash(part.name)) * 31) + hash(part.text);
  return static_cast<uint32_t>(hash({reinterpret_cast<const char*>(&digest), sizeof digest}));
}

class DynamoDbModel final : public TargetModel {
 public:
  explicit DynamoDbModel(const DynamoDbDefinition& table) : table_(table) {
    if (table.global_indexes.size() + table.local_indexes.size() > max_indexes)
      throw Error(Errc::limit_exceeded, "a table may have at most 25 indexes");
    service = Service::dynamodb;
    definition = table;
    key_schemas.push_back(add_columns_of(table.table));
    key_schemas.front().overwrites = true;
    for (const KeyDefinition& index : table.global_indexes) key_schemas.push_back(add_columns_of(index));
    for (const KeyDefinition& index : table.local_indexes) local_indexes.push_back(add_columns_of(index));
    assumptions = {
        "Each write is a whole item. It creates the item, unless the traffic shows an earlier one with its key. Then "
        "it is charged by the larger of the two, twice in an index whose key changes, and not at all in one whose "
        "entry stays the same.",
        "Each partition key has one partition to itself. DynamoDB may put several keys together. It may also split "
        "a busy one by sort key, but not if the sort key keeps rising or the table has a local index."};
  }

  void measure(const Write& write, std::span<WriteSize> sizes, QuotaChecker& quotas) const override {
    uint64_t item = 0;
    for_each_attribute(write.item, [&](const Field& /*attribute*/, uint64_t bytes) { item += bytes; });
    sizes[0] = {write.stated_bytes.value_or(item)};
    for (size_t i = 1; i < key_schemas.size(); ++i) sizes[i] = measure_entry(key_schemas[i], write, sizes[0].bytes);
    uint64_t with_local_entries = sizes[0].bytes;
    for (const auto& [index, size] : std::views::zip(local_indexes, sizes.subspan(key_schemas.size()))) {
      size = index.has_sort_key_in(write.values) ? measure_entry(index, write, sizes[0].bytes) : WriteSize{};
      if (size.bytes > 0) sizes[0].extra_units += write_units(size.bytes);
      with_local_entries += size.bytes;
    }
    quotas.check("item bytes", dynamodb::max_item_bytes, with_local_entries);
    quotas.check("partition key bytes", 2048, longest_key(&KeySchema::partition_key, write));
    quotas.check("sort key bytes", 1024, longest_key(&KeySchema::sort_key, write));
  }

  // A key is one value, so the change makes a new attribute of the old one and a suffix.
  // Of several attributes, the last is the one that the sink can shard.
  std::optional<ChangedSchema> apply(const KeyChange& change) const override {
    KeyDefinition key = table_.key_at(change.key_schema);
    const KeySuffix suffix = key_suffix(change);
    const std::string old_key = key.partition_key.back();
    const std::string new_key = key.partition_key.back() = new_attribute(change);
    const uint64_t added = new_key.size() + change.mean_key_bytes + 1 + suffix.bytes;
    const uint64_t dropped = change.drops_old_key ? old_key.size() + change.mean_key_bytes : 0;
    const std::string stem = change.reshards ? "its value without the shard" : old_key;
    return ChangedSchema{
        .partition_key = key.partition_key,
        .definition = fmt::format("{} (S) = {} + \"#\" + {}\n{}", new_key, stem, suffix.formula, key_schema_json(key)),
        .added_bytes = change.reshards ? 0 : added - dropped,
        .new_column = new_key};
  }

  std::string schema(std::span<const KeyChange> changes, std::span<const RaisedCapacity> capacity) const override {
    DynamoDbDefinition changed = table_;
    for (const KeyChange& change : changes)
      changed.key_at(change.key_schema).partition_key.back() = new_attribute(change);
    for (KeyDefinition& index : changed.local_indexes) index.partition_key = changed.table.partition_key;
    for (size_t i = 0; i < capacity.size(); ++i) {
      KeyDefinition& key = changed.key_at(i);
      if (capacity[i].write_units) key.max_write_units = key.provisioned_write_units = capacity[i].write_units;
      if (capacity[i].read_units) key.max_read_units = key.provisioned_read_units = capacity[i].read_units;
    }
    return create_table_json(changed);
  }

 private:
  KeySchema add_columns_of(const KeyDefinition& key) {
    if (key.partition_key.empty())
      throw Error(Errc::invalid_argument, fmt::format("'{}' has no partition key", printable(key.name)));
    KeySchema key_schema{.name = key.name,
                         .max_write_units = key.max_write_units,
                         .max_read_units = key.max_read_units,
                         .projected = key.projected,
                         .stored = key.stored};
    for (const std::string& name : key.partition_key) key_schema.partition_key.push_back(add_column(name));
    for (const std::string& name : key.sort_key) key_schema.sort_key.push_back(add_column(name));
    return key_schema;
  }

  size_t add_column(const std::string& name) {
    const auto found = std::ranges::find(columns, name, &cql::Column::name);
    if (found != columns.end()) return static_cast<size_t>(found - columns.begin());
    const std::string type = table_.type_of(name);
    const cql::Kind kind = type == "S" ? cql::Kind::text : type == "N" ? cql::Kind::decimal : cql::Kind::blob;
    columns.push_back({.name = name, .type = {.kind = kind}});
    return columns.size() - 1;
  }

  /// Indexes may share a partition key and need different shards, so each has a name of its own.
  std::string new_attribute(const KeyChange& change) const {
    const size_t column = key_schemas[change.key_schema].partition_key.back();
    if (change.reshards) return columns[column].name;
    const auto shares_it = [&](const KeySchema& other) { return other.partition_key.back() == column; };
    const auto earlier = std::ranges::count_if(std::span(key_schemas).first(change.key_schema), shares_it);
    return unused_name(columns[column].name + "_" + key_suffix(change).name) +
           std::string(static_cast<size_t>(earlier), '_');
  }

  uint64_t longest_key(std::vector<size_t> KeySchema::* part, const Write& write) const {
    uint64_t longest = 0;
    for (const auto* keys : {&key_schemas, &local_indexes}) {
      for (const KeySchema& key : *keys) {
        uint64_t bytes = 0;
        for (const size_t column : key.*part) bytes += key_bytes(column, write);
        longest = std::max(longest, bytes);
      }
    }
    return longest;
  }

  uint64_t key_bytes(size_t column, const Write& write) const {
    const Field& value = *write.values[column];
    if (!value.is_scalar()) return 0;
    return columns[column].type.kind == cql::Kind::blob ? blob_size(value.text) : dynamodb_value_size(value);
  }

  WriteSize measure_entry(const KeySchema& index, const Write& write, uint64_t item_bytes) const {
    WriteSize entry;
    for (size_t column = 0; column < columns.size(); ++column) {
      if (index.has_column(column)) entry.key_digest += digest_of(*write.values[column]);
      if (index.has_column(column) || is_table_key(column))
        entry.bytes += columns[column].name.size() + key_bytes(column, write);
    }
    // An index that holds everything changes whenever the item does.
    if (!index.projected) return {.bytes = item_bytes, .key_digest = entry.key_digest};
    if (write.item.form == Image::Form::key && !index.projected->empty()) return entry;
    entry.digest = entry.key_digest;
    for_each_attribute(write.item, [&](const Field& attribute, uint64_t bytes) {
      if (!std::ranges::contains(*index.projected, attribute.name)) return;
      entry.bytes += bytes;
      entry.digest += digest_of(attribute);
    });
    return entry;
  }

  DynamoDbDefinition table_;
};

}  // namespace

std::shared_ptr<TargetModel> dynamodb_model(const DynamoDbDefinition& definition) {
  return std::make_shared<DynamoDbModel>(definition);
}

}  // namespace tailrace::keys
