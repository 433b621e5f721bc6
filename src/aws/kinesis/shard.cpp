#include "aws/kinesis/shard.hpp"

#include <bit>

#include "tailrace/error.hpp"

namespace tailrace::kinesis {

std::optional<HashKey> parse_hash_key(std::string_view text) {
  if (text.empty()) return std::nullopt;
  HashKey key = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9' || __builtin_mul_overflow(key, 10, &key) ||
        __builtin_add_overflow(key, digit - '0', &key)) {
      return std::nullopt;
    }
  }
  return key;
}

HashKey hash_of(std::string_view partition_key) { return to_hash_key(md5(partition_key)); }

HashKey to_hash_key(const Md5& digest) {
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(digest);
  return HashKey{std::byteswap(halves[0])} << 64 | std::byteswap(halves[1]);
}

std::optional<HashRange> parse_hash_range(std::string_view first, std::string_view last) {
  const auto low = parse_hash_key(first);
  // moto, which many users test against, ends its last shard one past the highest key.
  const auto high = last == "340282366920938463463374607431768211456" ? HashRange{}.last : parse_hash_key(last);
  if (!low || !high || *low > *high) return std::nullopt;
  return HashRange{*low, *high};
}

Shard read_shard(Json json) {
  Shard shard{.id = std::string(json["ShardId"].text()), .open = !json["SequenceNumberRange"]["EndingSequenceNumber"]};
  const auto range =
      parse_hash_range(json["HashKeyRange"]["StartingHashKey"].text(), json["HashKeyRange"]["EndingHashKey"].text());
  if (!range) throw Error(Errc::corrupt_data, "Kinesis gave " + shard.id + " an impossible hash key range");
  shard.range = *range;
  for (const Json& parent : {json["ParentShardId"], json["AdjacentParentShardId"]}) {
    if (parent) shard.parents.emplace_back(parent.text());
  }
  for (const Json& parent : json["ParentShards"].elements()) shard.parents.emplace_back(parent.text());
  return shard;
}

}  // namespace tailrace::kinesis
