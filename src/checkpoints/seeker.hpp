#pragma once

#include "kinesis/stream.hpp"

namespace tailrace::checkpoints {

/// A checkpoint that means the same to every worker, whatever its initial position.
struct Place {
  Position checkpoint{};
  /// When the first record after it arrived, if that was seen.
  std::optional<WallTime> next_arrival{};
};

/// The place in a shard that has the records from `target` on after it, and no others. The shard has no record from
/// before `horizon`.
Task<Place> seek(kinesis::Stream& stream, kinesis::Shard shard, Start target, WallTime horizon);

}  // namespace tailrace::checkpoints
