#pragma once

#include <compare>

#include "tables/sinks/dynamodb/sharding_tags.hpp"
#include "tailrace/dynamodb_reader.hpp"

namespace tailrace::sinks {

/// A query that has been checked against its table, as a search for each shard.
class KeySelection {
 public:
  /// Throws `Errc::invalid_argument` unless the query suits the table, and the sharding agrees with its tags.
  KeySelection(const DynamoDbQuery& query, const dynamodb::TableDescription& table, const WriteSharding& given,
               const ShardingTags& tags);

  /// For each shard that can hold an item.
  std::vector<ItemSearch> searches() const;
  /// If only the caller has said how many shards there are: for the shard after the last.
  std::optional<ItemSearch> search_beyond() const;

  /// By the sort key.
  std::strong_ordering compare(const Item& left, const Item& right) const;
  /// A key condition cannot have both an inclusive and an exclusive bound, so a search also finds items at `below`.
  bool is_past_end(const Item& item) const;

 private:
  void choose_keys(const DynamoDbQuery& query, const dynamodb::TableDescription& table);
  void bound_sort_key(const DynamoDbQuery& query, const dynamodb::TableDescription& table);
  ItemSearch search_of_shard(uint32_t shard) const;

  dynamodb::KeySchema keys_;
  /// Without the shard.
  std::string partition_;
  std::optional<std::string> sort_key_;
  WriteSharding sharding_;
  bool is_recorded_ = false;
  std::optional<uint32_t> only_shard_;
  ItemSearch search_;
};

}  // namespace tailrace::sinks
