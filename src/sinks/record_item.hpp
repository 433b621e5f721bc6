#pragma once

#include <array>

#include "items/metered_table.hpp"
#include "tailrace/dynamodb_sink.hpp"

namespace tailrace::sinks {

/// Says where an item's record came from.
inline constexpr const char* origin_attribute = "_kinesis";

inline constexpr std::array<std::string_view, 4> built_in_sources{"@position", "@partitionKey", "@shardId",
                                                                  "@arrivalTime"};

using KeySources = decltype(DynamoDbSinkOptions::keys);

struct RecordItem {
  Item item;
  size_t bytes = 0;
  /// Holds unless the table has this record or a newer one. Empty if no other record can have the key.
  ItemCondition is_newer{};
};

/// Throws `Errc::invalid_argument` if the sources could not give a key to any record.
void check_key_sources(const KeySources& sources, const items::TableShape& shape);

/// Throws if the record can never be stored, as when it has no key that the table takes.
RecordItem to_item(const ShardInfo& shard, const Record& record, const KeySources& sources,
                   const items::TableShape& shape);

/// The members that `consume --format json` prints, but for the data.
Item origin_of(const ShardInfo& shard, const Record& record);

/// Names the record, and sorts as the records of a shard do.
std::string position_text(const ShardInfo& shard, const Record& record);

}  // namespace tailrace::sinks
