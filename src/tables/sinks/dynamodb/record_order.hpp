// Which of two records for one row is the newer, and what `_kinesis` keeps to decide that. Both of its forms are stored
// formats, and each write is tested against both, so that a table can change from one to the other at any time.
//
// Sequence numbers order the records of one shard. Between two shards that are open together they mean nothing, and one
// key can be in both: on a stream in AUTO mode, with explicit hash keys, or inside an aggregate. There the arrival time
// decides. But that is approximate, and could put a child shard's first records before its parent's last. So records
// that arrive close together go by sequence number if their shards' hash ranges overlap: then one shard descends from
// the other, and has the greater numbers. That holds whichever way the stream spreads its records.
//
// An item of the full form that does not state its shard's range is taken to come from a shard that holds its
// partition key.
#pragma once

#include <optional>
#include <string>

#include "tables/sinks/destination.hpp"
#include "tailrace/dynamodb_sink.hpp"

namespace tailrace::sinks {

/// Says where an item's record came from.
inline constexpr const char* origin_attribute = "_kinesis";
/// In it: a digest of the sources that the item's attributes were filled from, if any were.
inline constexpr const char* sources_member = "sources";

/// Eight characters that stand for the text.
std::string short_digest(std::string_view text);

/// A record's place in the order. Each text is packed into few characters, and sorts as what it stands for does.
struct RecordStamp {
  static RecordStamp of(const SourceRecord& source);
  /// From `_kinesis` in either form. Nothing if it does not order its item.
  static std::optional<RecordStamp> stored_in(const Item& origin);

  /// The compact form.
  Item members() const;
  /// The rule of `is_newer_than_stored`, for stamps that have been read.
  bool is_newer_than(const RecordStamp& other) const;
  bool is_same_record(const RecordStamp& other) const { return position == other.position && shard == other.shard; }

  std::string position;
  int64_t arrival_millis = 0;
  /// Digests. The shard's differs between streams.
  std::string stream, shard;
  /// Empty if the shard's hash range is unknown.
  std::string hash_from{}, hash_to{};
};

/// What `_kinesis` says of the record. `is_ordered` is false if no other record can have its row.
Item origin_members(const SourceRecord& source, OriginForm form, bool is_ordered);

/// Holds unless the table has a newer record, or has this one. With `sources_digest`, it also holds if this one was
/// stored from other sources, so that a replay fills in attributes that have been added or corrected.
ItemCondition is_newer_than_stored(const SourceRecord& source, const std::string& sources_digest);

}  // namespace tailrace::sinks
