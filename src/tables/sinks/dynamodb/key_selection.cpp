#include "tables/sinks/dynamodb/key_selection.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/require.hpp"
#include "tables/write_shards/label.hpp"
#include "tables/write_shards/rule.hpp"

namespace tailrace::sinks {
namespace {

AttributeValue typed_key(const std::string& text, const std::string& name, const dynamodb::TableDescription& table) {
  const std::string& type = table.key_types.at(name);
  const std::optional<AttributeValue> value = key_of_type(text, type);
  require_valid(value && !text.empty(),
                printable(fmt::format("'{:.60}' cannot be the key '{}' of type {}", text, name, type)));
  return *value;
}

std::strong_ordering compare_keys(const AttributeValue& left, const AttributeValue& right) {
  const auto order = [](const AttributeValue& key) {
    const auto* number = key.get_if<AttributeValue::Number>();
    const std::string* bytes = items::raw_bytes(key);
    return std::pair(number != nullptr ? Decimal::parse(number->text) : std::nullopt,
                     bytes != nullptr ? std::string_view(*bytes) : std::string_view());
  };
  return order(left) <=> order(right);
}

}  // namespace

KeySelection::KeySelection(const DynamoDbQuery& query, const dynamodb::TableDescription& table,
                           const WriteSharding& given, const ShardingTags& tags) {
  choose_keys(query, table);
  bound_sort_key(query, table);
  search_.values[":partition"] = typed_key(partition_, keys_.partition_key, table);

  sharding_ = sharding_of_attribute(given, table, keys_.partition_key);
  require_valid(sharding_.column == keys_.partition_key,
                fmt::format("the shards are in '{}', which is not the partition key that is read", sharding_.column),
                "name its index with --index, or leave the flags for write shards out");
  if (const std::optional<WriteSharding> recorded = tags.for_value(keys_.partition_key, partition_)) {
    if (sharding_.shards == 0) sharding_.shards = recorded->shards;
    write_shards::require_as_recorded(tags.table_name(), *recorded, sharding_);
    sharding_ = sharding_of_attribute(*recorded, table, keys_.partition_key);
    is_recorded_ = true;
  }
  write_shards::check_sharding(sharding_);
  // An index's own sort key can change in a merge that leaves the shard as it was.
  if (sort_key_ && sharding_.calculated_from == keys_.sort_key && keys_.sort_key == table.keys.sort_key)
    only_shard_ = shard_of_text(*sort_key_, sharding_, table);
}

void KeySelection::choose_keys(const DynamoDbQuery& query, const dynamodb::TableDescription& table) {
  keys_ = table.keys;
  if (!query.index.empty()) {
    const auto index = std::ranges::find(table.indexes, query.index, &dynamodb::IndexDescription::name);
    require_valid(index != table.indexes.end(), fmt::format("the table has no index '{}'", printable(query.index)));
    keys_ = index->keys;
    search_.index = query.index;
    search_.consistent = index->is_local && !query.eventual_reads;
  } else {
    search_.consistent = !query.eventual_reads;
  }
  const std::string remedy = "give the partition key without its shard, and perhaps the sort key";
  auto given = query.key;
  if (const auto sort_key = given.extract(keys_.sort_key)) sort_key_ = sort_key.mapped();
  const auto partition = given.extract(given.contains(keys_.partition_key) ? keys_.partition_key
                                                                           : name_without_shard(keys_.partition_key));
  require_valid(!partition.empty(), fmt::format("the key needs a value for '{}'", keys_.partition_key), remedy);
  partition_ = partition.mapped();
  if (given.empty()) return;
  throw Error(Errc::invalid_argument, fmt::format("items cannot be chosen by '{}'", printable(given.begin()->first)),
              remedy);
}

void KeySelection::bound_sort_key(const DynamoDbQuery& query, const dynamodb::TableDescription& table) {
  search_.key_condition = "#partition = :partition";
  search_.names = {{"#partition", keys_.partition_key}};
  if (!sort_key_ && !query.at_least && !query.below) return;
  require_valid(!keys_.sort_key.empty() && !(sort_key_ && (query.at_least || query.below)),
                "no sort key is left to bound");
  search_.names.emplace("#sort", keys_.sort_key);
  Item& values = search_.values;
  for (const auto& [name, text] : {std::pair(":sort", sort_key_), {":from", query.at_least}, {":below", query.below}}) {
    if (text) values[name] = typed_key(*text, keys_.sort_key, table);
  }
  if (query.at_least && query.below) {
    require_valid(std::is_lteq(compare_keys(values[":from"], values[":below"])),
                  "the lower bound is above the upper one");
    search_.key_condition += " AND #sort BETWEEN :from AND :below";
  } else {
    search_.key_condition += sort_key_     ? " AND #sort = :sort"
                             : query.below ? " AND #sort < :below"
                                           : " AND #sort >= :from";
  }
}

ItemSearch KeySelection::search_of_shard(uint32_t shard) const {
  ItemSearch search = search_;
  search.values[":partition"] = write_shards::key_with_shard(partition_, shard);
  return search;
}

std::vector<ItemSearch> KeySelection::searches() const {
  if (sharding_.shards == 0) return {search_};
  if (only_shard_) return {search_of_shard(*only_shard_)};
  std::vector<ItemSearch> all;
  all.reserve(sharding_.shards);
  for (uint32_t shard = 0; shard < sharding_.shards; ++shard) all.push_back(search_of_shard(shard));
  return all;
}

std::optional<ItemSearch> KeySelection::search_beyond() const {
  if (is_recorded_ || sharding_.shards == 0) return std::nullopt;
  return search_of_shard(sharding_.shards);
}

std::strong_ordering KeySelection::compare(const Item& left, const Item& right) const {
  if (keys_.sort_key.empty()) return std::strong_ordering::equal;
  return compare_keys(left.at(keys_.sort_key), right.at(keys_.sort_key));
}

bool KeySelection::is_past_end(const Item& item) const {
  const auto below = search_.values.find(":below");
  return below != search_.values.end() && std::is_gteq(compare_keys(item.at(keys_.sort_key), below->second));
}

}  // namespace tailrace::sinks
