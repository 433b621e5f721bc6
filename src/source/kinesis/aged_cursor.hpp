#pragma once

#include "base/logger.hpp"
#include "source/kinesis/shard_cursor.hpp"

namespace tailrace::kinesis {

/// Notices a reader that is stuck on a position that has aged out of the stream.
///
/// Kinesis normally moves such a position up to the oldest record. But it can instead go on answering with no records
/// and a lag of the whole retention period, for ever. A new iterator at `TRIM_HORIZON` gets past that.
class AgedCursor {
 public:
  AgedCursor(Stream& stream, const Logger& log, std::string shard_id, std::optional<WallTime> start_at)
      : stream_(stream), log_(log), shard_id_(std::move(shard_id)), start_at_(start_at) {}

  void note_read(const RecordsReply& reply);
  /// If so, the reader should begin again at `TRIM_HORIZON`. It must then leave out the records up to `passed`, since a
  /// few may still be in the stream.
  Task<bool> is_stuck_after(const Position& passed);

 private:
  /// Empty replies in a row that came no nearer to the tip.
  struct Standstill {
    Instant since;
    Duration lag;
    int replies = 0;
  };

  Stream& stream_;
  const Logger& log_;
  std::string shard_id_;
  std::optional<WallTime> start_at_;
  std::optional<Standstill> standstill_;
  /// It doubles each time, since a reader that is crossing the edge of retention is also told the same lag for a while.
  Duration patience_ = 10s;
};

}  // namespace tailrace::kinesis
