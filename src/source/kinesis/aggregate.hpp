#pragma once

#include <span>
#include <string>
#include <vector>

#include "source/kinesis/shard.hpp"
#include "tailrace/record.hpp"

namespace tailrace::kinesis {

/// For each record, whether it has an aggregate's prefix and digest.
std::vector<bool> find_aggregates(std::span<const Record> stored);

/// Undoes the Kinesis Producer Library's aggregation, without copying any payload.
class Deaggregator {
 public:
  /// What `unpack` found, and so what it appended.
  enum class Verdict {
    sound,
    /// A key is outside the shard's range. The records are appended all the same.
    misrouted,
    /// It holds no record, or is not wholly valid and was appended as it is.
    malformed,
  };

  explicit Deaggregator(HashRange shard_range) : range_(shard_range) {}

  /// Appends the records inside one that `find_aggregates` has found.
  Verdict unpack(const Record& stored, std::vector<Record>& out);

 private:
  struct Key {
    std::string_view text;
    bool routes = false;
  };

  bool read_key_tables(std::string_view message);
  bool read_record(std::string_view message, Record::Fields& record);
  bool is_misrouted() const;

  HashRange range_;
  // These describe the aggregate in hand, and are members so that their memory is reused.
  std::vector<Key> partition_keys_;
  std::vector<Key> hash_keys_;
  /// What the records were routed by: the hash key where they have one, or else the partition key.
  std::vector<HashKey> routing_hashes_;
  std::vector<std::string_view> routing_keys_;
};

/// Packs one or more entries, for a record whose partition key is `outer_key`.
///
/// Java KCL drops an aggregate if any record in it belongs to another shard. So an entry with another key is given the
/// outer key's hash as its explicit hash key, and then belongs wherever that key is sent, even after a split.
std::string pack_aggregate(std::span<const Entry* const> entries, std::string_view outer_key);

}  // namespace tailrace::kinesis
