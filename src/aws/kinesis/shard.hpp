#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/json.hpp"

namespace tailrace::kinesis {

using HashKey = __uint128_t;

/// From decimal text, if it fits.
std::optional<HashKey> parse_hash_key(std::string_view text);
/// Where Kinesis sends a record that has no explicit hash key.
HashKey hash_of(std::string_view partition_key);
HashKey to_hash_key(const Md5& digest);

struct HashRange {
  HashKey first = 0;
  HashKey last = ~HashKey{0};

  bool contains(HashKey key) const { return first <= key && key <= last; }
  bool operator==(const HashRange&) const = default;
};

std::optional<HashRange> parse_hash_range(std::string_view first, std::string_view last);

struct Shard {
  std::string id;
  /// One after a split, two after a merge. They may have expired.
  std::vector<std::string> parents{};
  HashRange range{};
  bool open = true;
};

/// A record on its way into a stream.
struct Entry {
  std::string partition_key;
  std::string data;
};

/// Reads an entry of ListShards or of `ChildShards`.
Shard read_shard(Json json);

}  // namespace tailrace::kinesis
