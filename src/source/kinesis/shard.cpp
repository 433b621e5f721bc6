#include "source/kinesis/shard.hpp"

#include <bit>

#include "tailrace/error.hpp"

namespace tailrace::kinesis {

HashKey hash_of(std::string_view partition_key) { return to_hash_key(md5(partition_key)); }

HashKey to_hash_key(const Md5& digest) {
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(digest);
  return HashKey{std::byteswap(halves[0])} << 64 | std::byteswap(halves[1]);
}

Shard read_shard(Json json) {
  Shard shard{.id = std::string(json["ShardId"].text()), .open = !json["SequenceNumberRange"]["EndingSequenceNumber"]};
  const auto range = source::parse_key_range(json["HashKeyRange"]["StartingHashKey"].text(),
                                             json["HashKeyRange"]["EndingHashKey"].text());
  if (!range) throw Error(Errc::corrupt_data, "Kinesis gave " + shard.id + " an impossible hash key range");
  shard.range = *range;
  for (const Json& parent : {json["ParentShardId"], json["AdjacentParentShardId"]}) {
    if (parent) shard.parents.emplace_back(parent.text());
  }
  for (const Json& parent : json["ParentShards"].elements()) shard.parents.emplace_back(parent.text());
  return shard;
}

Task<std::vector<Shard>> list_shards(Stream& stream, std::optional<WallTime> since) {
  std::vector<Shard> shards;
  co_await stream.list_shards(since, [&](Json entry) { shards.push_back(read_shard(entry)); });
  co_return shards;
}

}  // namespace tailrace::kinesis
