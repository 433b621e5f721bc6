#pragma once

#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "aws/kinesis/shard.hpp"
#include "tailrace/record.hpp"

namespace tailrace::kinesis {

struct DecodeOptions {
  HashRange shard_range{};
  /// Records up to and including this position are left out.
  Position after{};
  /// Aggregates can expand many times over, so decoding stops at the first stored record that takes it past this.
  size_t max_records = std::numeric_limits<size_t>::max();
  /// As Java KCL does. Only the KPL sends the records of a misrouted aggregate again, so with any other producer this
  /// loses them.
  bool drop_misrouted = false;
};

/// The aggregates of one reply that are odd in the same way.
struct OddAggregates {
  size_t count = 0;
  std::string first_sequence_number;
};

/// A GetRecords reply or a SubscribeToShard event.
struct RecordsReply {
  /// The reply's text, with each payload decoded over its own base64. The records are views into it.
  std::unique_ptr<std::string> buffer;
  std::vector<Record> records;

  /// As Kinesis counts them: before de-aggregation and filtering.
  size_t stored_records = 0;
  size_t stored_bytes = 0;
  std::string first_sequence_number;
  std::string last_sequence_number;
  Timestamp first_arrival{};
  Timestamp last_arrival{};
  /// `max_records` cut it short. Reading goes on after `last_sequence_number`, with a new iterator.
  bool truncated = false;
  OddAggregates misrouted;
  OddAggregates malformed;

  /// In an event, the continuation sequence number. Empty at the end of the shard.
  std::string next_iterator;
  int64_t millis_behind_latest = 0;
  std::vector<Shard> children;

  bool ends_shard() const { return next_iterator.empty() && !truncated; }
  /// Kinesis always names the children of a shard that ends. Some local servers do not, but nor does a damaged reply,
  /// so such an end counts only when the same read gives it again.
  bool ends_without_children() const { return ends_shard() && children.empty(); }
  size_t footprint() const { return (buffer ? buffer->capacity() : 0) + (records.capacity() * sizeof(Record)); }
};

/// Throws `Errc::corrupt_data`. Safe on any thread.
RecordsReply decode_records_reply(std::string body, const DecodeOptions& options);

}  // namespace tailrace::kinesis
