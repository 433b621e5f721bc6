#pragma once

#include <list>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "source/kinesis/shard.hpp"

namespace tailrace::kinesis {

/// Gathers records into PutRecords calls, one call at a time, and keeps each key's order.
///
/// A call can store an entry and refuse an earlier one, which then has to follow it. So a key is never in two entries
/// of one call: its next record waits until the one before is stored.
class Producer {
 public:
  Producer(Stream& stream, bool aggregate) : stream_(stream), aggregate_(aggregate) {}

  /// An empty key spreads the records over the shards, in no order. May send what has gathered.
  Task<> add(std::string partition_key, std::string data);
  Task<> flush();

 private:
  struct Waiting {
    Entry entry;
    /// Otherwise it is given a random key each time that it is sent.
    bool has_key;
  };
  using Queue = std::list<Waiting>;

  /// What becomes one stored record.
  struct Parcel {
    std::string outer_key;
    std::vector<Queue::iterator> records{};
    size_t bytes = 0;

    bool is_aggregate() const { return records.size() > 1 || records.front()->entry.partition_key != outer_key; }
  };

  Task<> learn_distribution();
  Task<> learn_shards();
  /// The key whose hash decides where this key's records go.
  const std::string& routing_key(const std::string& partition_key) const;
  std::string random_key() const;

  /// Each chooses what the next call carries.
  std::vector<Parcel> plan_single_records();
  std::vector<Parcel> plan_aggregates();
  /// Returns whether every consumer will deliver an aggregate that this shard has stored.
  Task<bool> check_placement(const Parcel& parcel, const std::string& shard_id);

  struct CallOutcome {
    bool stored_any = false;
    /// Why an entry was refused, if any was.
    std::string refusal;
  };
  Task<CallOutcome> send_one_call();

  Stream& stream_;
  bool aggregate_;
  bool described_ = false;
  /// False for a stream in AUTO mode, which has no order to keep.
  bool distributes_by_key_ = true;

  std::map<std::string, HashRange> ranges_;
  /// The last hash key of each open shard.
  std::set<HashKey> open_shards_;
  std::set<std::string> shards_written_;
  /// Keys that an aggregate took into another shard than their own, each with that aggregate's outer key.
  std::unordered_map<std::string, std::string> displaced_;

  Queue queue_;
  size_t gathered_bytes_ = 0;
  Instant gathering_since_{};
};

}  // namespace tailrace::kinesis
