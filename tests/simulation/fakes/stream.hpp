#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace tailrace::simulation {

__extension__ using HashKey = unsigned __int128;

HashKey hash_of(std::string_view partition_key);
/// Refuses anything but a decimal number below 2^128.
HashKey parse_hash_key(std::string_view text);
std::string shard_id(size_t shard);

/// A place in a stream. Ordinals rise across the whole stream, so a child's are above its parents'.
struct Sequence {
  /// Nothing unless `text` is a sequence number that the fake could have given out.
  static std::optional<Sequence> parse(std::string_view text);
  /// 56 digits, like a real one.
  std::string text() const;

  size_t shard = 0;
  uint64_t ordinal = 0;
};

struct StoredRecord {
  uint64_t ordinal = 0;
  WallTime arrival;
  /// Empty if it has none.
  std::string partition_key;
  std::string data;
};

/// Allows so much in any one second.
class Quota {
 public:
  explicit Quota(size_t per_second) : per_second_(per_second) {}
  bool take(Duration now, size_t amount = 1);

 private:
  size_t per_second_;
  size_t used_ = 0;
  std::vector<std::pair<Duration, size_t>> uses_;
};

struct Shard {
  size_t number = 0;
  HashKey first_hash = 0;
  HashKey last_hash = 0;
  std::vector<size_t> parents;
  std::vector<size_t> children;
  WallTime opened;
  std::optional<WallTime> closed;
  uint64_t first_ordinal = 0;
  uint64_t last_ordinal = 0;
  /// Those past retention stay here, but are not served.
  std::vector<StoredRecord> records;

  Quota reads{5};
  Quota iterators{5};
  Quota records_written{1000};
  Quota bytes_written{size_t{1} << 20};
  /// When the bytes read so far will have been paid for, at 2 MiB a second.
  Duration read_debt_until{};
};

/// A stream of the fake Kinesis. Its methods act at once, and no quota applies to them.
class Stream {
 public:
  Stream(std::string stream_name, size_t shard_count, WallTime now);

  Shard& shard_for(HashKey hash) { return shards[std::prev(open_.upper_bound(hash))->second]; }
  /// In the order of their hash ranges.
  std::vector<size_t> open_shards() const;

  /// Every later record's is above it.
  uint64_t newest_ordinal() const { return next_ordinal_ - 1; }

  Sequence put(Shard& shard, std::string partition_key, std::string data, WallTime now);
  /// Without `at`, in the middle.
  void split(size_t shard, WallTime now, std::optional<HashKey> at = {});
  void merge(size_t shard, size_t adjacent, WallTime now);

  std::string name;
  WallTime created;
  Duration retention = 24h;
  /// Until then its status is CREATING, or UPDATING if it has been resharded.
  Duration active_at{};
  bool resharded = false;
  /// `RecordDistributionStrategy` is AUTO: records go to any open shard, and need no key.
  bool auto_distribution = false;
  /// Indexed by number.
  std::deque<Shard> shards;

 private:
  void open(HashKey first, HashKey last, const std::vector<size_t>& parents, WallTime now);
  void close(Shard& shard, WallTime now);

  std::map<HashKey, size_t> open_;
  uint64_t next_ordinal_ = 1;
};

}  // namespace tailrace::simulation
