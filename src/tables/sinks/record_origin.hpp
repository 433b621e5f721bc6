// Where a record came from, as items, rows and dead letters store it.
#pragma once

#include <array>

#include "tables/sinks/destination.hpp"
#include "tailrace/item.hpp"

namespace tailrace::sinks {

/// What a key or a column can take in place of a field.
inline constexpr std::array<std::string_view, 4> built_in_sources{"@position", "@partitionKey", "@shardId",
                                                                  "@arrivalTime"};

/// Streams in two accounts can have the same name, and so can one that was deleted and its successor.
inline const std::string& stream_identity(const ShardInfo& shard) {
  return shard.stream_id.empty() ? shard.stream : shard.stream_id;
}

/// A record that was submitted without an arrival time has the time of that call.
int64_t arrival_millis(const RecordGroup& group, const Record& record);

/// The members that `consume --format json` prints, but for the data.
Item origin_of(const RecordGroup& group, const Record& record);

/// Names the record, and sorts as the records of a shard do.
std::string position_text(const ShardInfo& shard, const Record& record);

}  // namespace tailrace::sinks
