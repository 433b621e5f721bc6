#pragma once

#include "aws/kinesis/stream.hpp"

/// Turns a time into a checkpoint. In both calls, the shard has no record from before `horizon`.
namespace tailrace::kinesis {

/// A checkpoint that means the same to every worker, whatever its initial position.
struct Place {
  Position checkpoint{};
  /// When the first record after it arrived, if that was seen.
  std::optional<WallTime> next_arrival{};
};

/// The place in a shard that has the records from `target` on after it, and no others.
Task<Place> seek(Stream& stream, Shard shard, Start target, WallTime horizon);

/// The last record that arrived before `time`, or `TRIM_HORIZON` if none did.
Task<Position> last_record_before(Stream& stream, std::string shard_id, WallTime time, WallTime horizon);

}  // namespace tailrace::kinesis
