#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "source/kinesis/shard.hpp"
#include "tailrace/record.hpp"

namespace tailrace::kinesis {

/// By its first bytes alone.
bool may_be_aggregate(const Record& stored);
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

/// The promise that `AggregateBuilder` gave an aggregate which has been unpacked, or nothing.
std::string_view resend_promise_of(std::string_view aggregate);

/// Packs entries in the Kinesis Producer Library's format. Their keys must outlive it.
class AggregateBuilder {
 public:
  /// `resend_promise` is from resend_promise.hpp. It becomes a tag of the first record, which other readers ignore.
  explicit AggregateBuilder(std::string resend_promise = {}) : resend_promise_(std::move(resend_promise)) {}

  void add(const Entry& entry);
  /// The size of what `finish` would return now.
  size_t size() const;
  std::string finish() const;

 private:
  /// One of the two tables of keys, as its fields and the index of each key.
  struct KeyTable {
    size_t index_of(std::string_view key, uint64_t field_tag);

    std::string fields;
    std::unordered_map<std::string_view, size_t> indexes;
  };

  std::string resend_promise_;
  KeyTable partition_keys_;
  KeyTable hash_keys_;
  std::string records_;
  /// The fields of the record in hand, but for its data. It is a member so that its memory is reused.
  std::string head_;
};

}  // namespace tailrace::kinesis
