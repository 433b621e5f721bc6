#pragma once

#include "aws/kinesis/stream.hpp"
#include "base/bytes.hpp"
#include "source/shard.hpp"

namespace tailrace::kinesis {

using source::Shard;
/// A shard takes the records whose hash keys are in its range.
using HashKey = __uint128_t;
using HashRange = source::KeyRange;

/// Where Kinesis sends a record that has no explicit hash key.
HashKey hash_of(std::string_view partition_key);
HashKey to_hash_key(const Md5& digest);

/// Reads an entry of ListShards or of `ChildShards`.
Shard read_shard(Json json);
/// All that have not expired, or only those that were still open at some time from `since` on.
Task<std::vector<Shard>> list_shards(Stream& stream, std::optional<WallTime> since = {});

}  // namespace tailrace::kinesis
