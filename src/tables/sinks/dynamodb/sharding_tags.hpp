// A DynamoDB table records its write shards in tags, so that its writers and readers cannot disagree.
//
// One table often holds several kinds of item, told apart by how their keys begin, and only some kinds need shards. So
// each tag is for one attribute and one prefix, which is the text that the attribute's template begins with:
// `tailrace:write-shards/PK/NET:23` is for the values of `PK` that begin with `NET#`. The tags are a stored format.
#pragma once

#include "base/logger.hpp"
#include "tables/sinks/dynamodb/item_mapping.hpp"

namespace tailrace::sinks {

/// The shard of an item whose `calculated_from` has this text. DynamoDB takes `1.0` and `1` for the same key, so one of
/// the table's keys that is a Number counts as DynamoDB returns it.
uint32_t shard_of_text(std::string_view text, const WriteSharding& sharding, const dynamodb::TableDescription& table);

class ShardingTags {
 public:
  static Task<ShardingTags> read(dynamodb::Table& table, std::string arn);

  /// In quotes, for messages.
  const std::string& table_name() const { return table_; }
  // Both throw `Errc::invalid_argument` for a tag that this release cannot read.
  std::optional<WriteSharding> for_prefix(std::string_view attribute, std::string_view prefix) const;
  /// That of the longest prefix that the value has.
  std::optional<WriteSharding> for_value(std::string_view attribute, std::string_view value) const;

 private:
  std::string table_;
  std::map<std::string, std::string> tags_;
};

/// Throws `Errc::invalid_argument` if the table records other shards for a key that the mapping fills. If it records
/// none, this records the mapping's. A sink that may not read or write tags is only warned. Returns whether a later
/// look is worth making: the mapping has shards and nothing was denied, or the failure may pass.
Task<bool> check_and_record_sharding(dynamodb::Table table, std::shared_ptr<const ItemMapping> mapping, Logger log);

}  // namespace tailrace::sinks
