#pragma once

#include "source/kinesis/shard.hpp"
#include "source/source.hpp"

/// Turns a time into a checkpoint. These are the calls of the same names in `source::Stream`.
namespace tailrace::kinesis {

Task<source::Place> seek(Stream& stream, Shard shard, Start target, WallTime horizon);

Task<Position> last_record_before(Stream& stream, std::string shard_id, WallTime time, WallTime horizon);

}  // namespace tailrace::kinesis
