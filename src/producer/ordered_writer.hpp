// Writing records to a Kinesis stream. OrderedWriter decides what each PutRecords call carries, and runs on any
// Runtime. producer.cpp puts the blocking `tailrace::Producer` in front of it, and lines.cpp feeds that from a file or
// a pipe.
#pragma once

#include <list>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "source/kinesis/shard.hpp"

namespace tailrace::kinesis {

inline constexpr size_t max_key_characters = 256;

/// Gathers records into PutRecords calls, one call at a time, and keeps each key's order.
///
/// A call can store an entry and refuse an earlier one, which then has to follow it. So a key is never in two entries
/// of one call: its next record waits until the one before is stored.
class OrderedWriter {
 public:
  OrderedWriter(Stream& stream, bool aggregate)
      : stream_(stream), runtime_(stream.client().runtime()), aggregate_(aggregate) {}

  /// Queues a record. An empty key spreads the records over the shards, in no order.
  void add(std::string partition_key, std::string data);
  /// Whether enough has been queued, or for long enough, to be worth a flush.
  bool is_flush_due() const;
  /// What it has not stored when it throws stays in the queue.
  Task<> flush();

 private:
  struct QueuedRecord {
    Entry entry;
    /// Otherwise it is given a random key each time that it is sent.
    bool has_key;
  };
  using Queue = std::list<QueuedRecord>;

  /// One entry of a PutRecords call: a single record, or an aggregate.
  struct PlannedEntry {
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
  std::vector<PlannedEntry> plan_single_records();
  std::vector<PlannedEntry> plan_aggregates();

  enum class Placement { as_planned, dropped_by_java };
  /// Compares the shard that stored an entry with the one that it was packed for.
  Task<Placement> check_placement(const PlannedEntry& planned, const std::string& shard_id);

  struct CallOutcome {
    bool stored_any = false;
    /// Why an entry was refused, if any was.
    std::string refusal;
  };
  Task<CallOutcome> send_one_call();

  Stream& stream_;
  Runtime& runtime_;
  bool aggregate_;
  bool described_ = false;
  /// False for a stream in AUTO mode, which has no order to keep.
  bool distributes_by_key_ = true;

  std::map<std::string, HashRange> ranges_;
  /// The last hash key of each open shard.
  std::set<HashKey> open_shards_;
  std::set<std::string> shards_written_;
  /// Keys that an aggregate took into another shard than their own, each with that aggregate's outer key.
  std::unordered_map<std::string, std::string> displaced_keys_;

  Queue queue_;
  size_t queued_bytes_ = 0;
  Instant queued_since_{};
};

}  // namespace tailrace::kinesis
