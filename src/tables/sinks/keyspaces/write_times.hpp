#pragma once

#include <map>
#include <unordered_map>

#include "tables/sinks/record_origin.hpp"

namespace tailrace::sinks {

/// Chooses the timestamps of writes, by which the server decides what a column ends up with.
///
/// Where a key's records share a shard, that shard's order is exact, and each attempt just takes the worker's next
/// time. Arrival times would be worse there: they tie and run backwards, and a new holder cannot know what the last
/// one used, so a newer record could lose for good. Where one key's records spread over the shards, arrival times are
/// the only order there is.
class WriteTimes {
 public:
  /// `always_by_arrival` is for streams that spread a row's records though they have keys.
  explicit WriteTimes(bool always_by_arrival) : always_by_arrival_(always_by_arrival) {}

  /// Whether the record's stream is known to spread one row's records over its shards.
  bool goes_by_arrival(const SourceRecord& source);

  /// Both are in microseconds. Each attempt at a row gets a later one, so one that was given up for lost cannot land
  /// on top of its successors. With the same one, a repeated write would double the elements of a list.
  int64_t by_clock(const SourceRecord& source, WallTime now);
  /// `oldest` is the earliest that the server takes.
  int64_t by_arrival(const SourceRecord& source, std::string_view row, WallTime now, WallTime oldest);

 private:
  struct StreamState {
    bool is_spread = false;
    /// The latest time that its records got from the clock, which later records must pass.
    int64_t floor = 0;
  };

  StreamState& stream_of(const SourceRecord& source) { return streams_[stream_identity(source.group->shard)]; }

  bool always_by_arrival_;
  std::map<std::string, StreamState> streams_;
  int64_t clock_ = 0;
  /// The latest time given to each row of each shard, by a hash. When `recent_` is full it replaces `older_`.
  std::unordered_map<size_t, int64_t> recent_, older_;
};

}  // namespace tailrace::sinks
