// The partition-key advisor replays a user's traffic against a key design, to find the partitions that would be
// throttled and to rank better keys. Its public face is tailrace/keys.hpp, and advisor.cpp runs these steps:
//
// 1. TrafficReader reads rows from a file, or LiveStream samples a stream's records.
// 2. Collector turns each row into requests, sized by the service's TargetModel, and keeps them as the Traffic below.
// 3. Replay measures each partition's load with a LoadMeter, and candidates.cpp does so again under other keys.
// 4. The report_*.cpp files print the Report, in the sentences of wording.cpp.
//
// All the traffic is in memory at once, so it is compact: 24 bytes a request, and 4 more for each candidate column.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "aws/cql/type.hpp"
#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

struct Request {
  int64_t time = 0;    ///< Epoch microseconds.
  uint32_t key = 0;    ///< The number of its partition key in its RequestLog.
  uint32_t row = 0;    ///< Which row of the traffic made it, from 0.
  uint32_t bytes = 0;  ///< 0 for a read of unstated size.
  uint16_t extra_units = 0;
  bool is_read = false;
};

/// The requests to one table or global index. Each distinct partition key is stored once, and numbered from 0.
class RequestLog {
 public:
  void add(const Request& request, std::string_view key);
  /// Ends the adding, and frees the hash table. Until then the latest requests have no key number.
  void finish();

  std::string_view key(uint32_t number) const;
  size_t key_count() const { return key_ends_.size(); }

  std::vector<Request> requests;

 private:
  static constexpr uint32_t no_key = UINT32_MAX;
  struct Slot {
    uint32_t hash = 0;
    uint32_t number = no_key;
  };
  struct KeyEnd {
    uint32_t block = 0;
    uint32_t offset = 0;
  };

  void number_batch();
  uint32_t number_of(std::string_view text, uint32_t hash);
  void grow();

  /// The keys of the latest requests. They are looked up together, so that their cache misses overlap.
  std::vector<std::string> batch_ = std::vector<std::string>(64);
  size_t batched_ = 0;
  /// A hash table with linear probing.
  std::vector<Slot> slots_;
  /// The keys, end to end. One growing string would need twice its size while it moved.
  std::vector<std::string> blocks_;
  std::deque<KeyEnd> key_ends_;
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
  std::vector<uint32_t> hashes;  ///< By row.
  bool in_every_write = true;
  uint64_t writes = 0;
  uint64_t write_bytes = 0;  ///< Of its values, in all those writes together.
};

struct Traffic {
  /// A stream's record that its key does not place gets a key of its own, which begins with this.
  static constexpr std::string_view keyless_prefix = "(placed without a key) ";

  std::vector<RequestLog> logs;  ///< One for each of `TargetModel::key_schemas`.
  std::vector<CandidateColumn> candidate_columns;
  std::vector<uint32_t> sort_keys;  ///< A hash of each row's whole sort key, or `CandidateColumn::unknown`.
  Time start = Time::max(), end = Time::min();
  uint64_t rows = 0;
  uint64_t writes = 0;
  uint64_t keyless_records = 0;
  bool has_times_from_fields = false;  ///< Otherwise every time is a record's arrival in its stream.
  bool has_untried_columns = false;    ///< More columns were suitable than can be tried.
};

}  // namespace tailrace::keys
