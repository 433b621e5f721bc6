// The partition-key advisor replays a user's traffic against a key design, to find the partitions that would be
// throttled and to rank better keys. Its public face is tailrace/keys.hpp, and advisor.cpp runs these steps:
//
// 1. schemas/ reads a table's definition, which becomes the service's TargetModel.
// 2. input/ reads files, streams and tables. Its Intake tells plain rows from AWS's own records, and makes Operations.
// 3. Collector turns each into requests, sized by the model, and keeps them as the Traffic below. A table's items are
//    kept the same way, as one write each, for contents.cpp.
// 4. overwrites.cpp charges each write for the item that it replaces.
// 5. Replay sorts the requests (request_order.hpp), and measures each partition's load with a LoadMeter.
// 6. advice/ does so again under other keys, and works out the design to recommend, its cost and the verdict.
// 7. report/ prints the Report.
//
// All the traffic is in memory at once, so it is compact: 24 bytes a request, and 4 more for each candidate column.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "advisor/growing_array.hpp"
#include "aws/cql/type.hpp"
#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

/// What a request does to its item.
enum class Effect : uint8_t {
  replaces,
  inserts,  ///< It is known that there was none.
  removes,
  none,
  /// Not a request: the item as it was just before the next row's write. `charge_overwrites` takes these out.
  shows_old_item,
};

struct Request {
  int64_t time = 0;  ///< Epoch microseconds.
  uint32_t key = 0;  ///< The number of its partition key in its RequestLog.
  uint32_t row = 0;  ///< Which row of the traffic made it, from 0.
  uint32_t bytes = 0;
  uint16_t extra_units = 0;
  Effect effect = Effect::none;
  bool is_read : 1 = false;
  bool is_unsized : 1 = false;  ///< The traffic does not say how large the item is, so `bytes` means nothing.
  bool is_eventual : 1 = false;
  bool in_transaction : 1 = false;
  /// A read whose row has other columns too, which the reader would not know.
  bool gives_only_key : 1 = false;
  /// A read that asks every write shard of a key makes a request to each. This marks all but the first.
  bool is_copy : 1 = false;
  /// A write whose old or new item is not shown, so that it may reach an index unseen.
  bool hides_an_item : 1 = false;
};

/// What a write puts in a DynamoDB index, for comparing it with what was there.
struct IndexEntry {
  static constexpr uint32_t unknown = 0;

  uint32_t row = 0;
  uint32_t request = 0;  ///< Its position in a global index's RequestLog.
  uint32_t bytes = 0;
  uint32_t key_digest = 0;
  uint32_t digest = unknown;  ///< Of all that the index holds of the item.
};

/// Strings that lie end to end, numbered from 0.
class KeyList {
 public:
  void push_back(std::string_view key) {
    bytes_.append(key);
    starts_.push_back(bytes_.size());
  }
  std::string_view operator[](size_t number) const {
    return {bytes_.begin() + starts_[number], bytes_.begin() + starts_[number + 1]};
  }
  size_t size() const { return starts_.size() - 1; }
  void clear();

  // Reading a key can miss the cache twice. These start the first load, and the second once that has arrived.
  void prefetch_start(size_t number) const { __builtin_prefetch(&starts_[number]); }
  void prefetch_bytes(size_t number) const { __builtin_prefetch(bytes_.begin() + starts_[number]); }

 private:
  GrowingArray<char> bytes_;
  GrowingArray<size_t> starts_{1, 0};  ///< With the end of the last.
};

/// The requests to one table or global index. Each distinct partition key is stored once, and numbered from 0.
class RequestLog {
 public:
  void add(const Request& request, std::string_view key);
  /// Ends the adding, and frees the hash table. Until then the latest requests have no key number.
  void finish();

  std::string_view key(uint32_t number) const { return keys_[number]; }
  size_t key_count() const { return keys_.size(); }
  uint64_t mean_key_bytes() const { return added_ == 0 ? 0 : (key_bytes_ + added_ - 1) / added_; }

  GrowingArray<Request> requests;

 private:
  static constexpr size_t batch_size = 64;
  static constexpr uint32_t no_key = UINT32_MAX;
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = no_key;
  };

  void number_batch();
  uint32_t number_of(std::string_view text, uint32_t hash);
  void grow();

  /// The keys of the latest requests. They are looked up together, so that their cache misses overlap.
  KeyList batch_;
  uint64_t added_ = 0;
  uint64_t key_bytes_ = 0;
  /// A hash table with linear probing.
  std::vector<Slot> slots_;
  KeyList keys_;
};

/// A column that is tried in better keys. Of each row's value only the Murmur3 token modulo `modulus` is kept. That
/// tells values apart, and gives exactly the calculated shard for any number of shards that divides the modulus: all up
/// to 22, and most round numbers beyond.
struct CandidateColumn {
  static constexpr uint32_t modulus = 16U * 27 * 25 * 7 * 11 * 13 * 17 * 19;
  static constexpr uint32_t unknown = UINT32_MAX;

  std::string name;
  size_t slot = 0;  ///< In RequestFields. For one of `TargetModel::columns`, that is its position there.
  cql::Kind kind = cql::Kind::text;
  GrowingArray<uint32_t> hashes;  ///< By row.
  bool in_every_write = true;
  /// How many writes to a DynamoDB item gave it another value than it had.
  uint64_t changes = 0;
  uint64_t writes = 0;
  uint64_t write_bytes = 0;  ///< Of its values, in all those writes together.
};

struct Traffic {
  /// A stream's record that its key does not place gets a key of its own, which begins with this.
  static constexpr std::string_view keyless_prefix = "(placed without a key) ";

  std::vector<RequestLog> logs;  ///< One for each of `TargetModel::key_schemas`.
  /// In the order of the rows, for each global index and then each local one.
  std::vector<std::vector<IndexEntry>> index_entries;
  std::vector<CandidateColumn> candidate_columns;
  GrowingArray<uint32_t> sort_keys;  ///< A hash of each row's whole sort key, or `CandidateColumn::unknown`.
  Time start = Time::max(), end = Time::min();
  uint64_t rows = 0;
  uint64_t extra_rows = 0;  ///< Those among them that the input did not have: old items and copies.
  uint64_t writes = 0;
  uint64_t unsized_writes = 0;
  bool has_reads = false;
  uint64_t keyless_records = 0;
  bool has_plain_rows = false;  ///< Rows whose operation and size could come from fields.
  bool has_times_from_fields = false;
  bool has_untried_columns = false;  ///< More columns were suitable than can be tried.
};

}  // namespace tailrace::keys
