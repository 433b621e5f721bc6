#pragma once

#include <span>
#include <string>
#include <vector>

#include "kinesis/shard.hpp"
#include "tailrace/record.hpp"

namespace tailrace::kinesis {

/// Undoes the Kinesis Producer Library's aggregation, without copying any payload.
class Deaggregator {
 public:
  explicit Deaggregator(HashRange shard_range) : range_(shard_range) {}

  /// Appends the records that `stored` holds. Whatever is not a wholly valid aggregate is appended as it is. An
  /// aggregate with a key outside the shard's range is dropped, because the KPL has sent its records again.
  void unpack(const Record::Fields& stored, std::vector<Record>& out);

 private:
  struct Key {
    std::string_view text;
    bool checked = false;
  };

  bool read_key_tables(std::string_view message);
  bool read_record(std::string_view message, Record::Fields& record);

  HashRange range_;
  // These describe the aggregate in hand, and are members so that their memory is reused.
  std::vector<Key> partition_keys_;
  std::vector<Key> hash_keys_;
  bool misrouted_ = false;
};

/// Packs one or more entries. Consumers drop the result unless it lands in a shard whose range holds all their keys.
std::string make_aggregate(std::span<const Entry> entries);

}  // namespace tailrace::kinesis
