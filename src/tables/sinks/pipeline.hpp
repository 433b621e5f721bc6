#pragma once

#include <map>
#include <set>

#include "tables/sinks/write_queue.hpp"

namespace tailrace::sinks {

/// What a Sink does with records, for any number of shards on one runtime. It finds the partition of each, sets aside
/// those that the table can never take, and queues the rest for writing.
class Pipeline {
 public:
  Pipeline(Runtime& runtime, std::unique_ptr<Destination> destination, DeadLetters dead_letters, Pacing pacing,
           Logger log);

  /// Throws unless the table exists and suits the options, and dead letters can be written.
  Task<> check();

  /// Returns once the records are queued, and throws if one stops its shard. A shard's calls must not overlap.
  Task<> enqueue(std::shared_ptr<RecordGroup> group);
  /// Returns once they are stored.
  Task<> write(std::shared_ptr<RecordGroup> group);
  /// Sends no more of it, and does not call its `on_outcome`.
  void withdraw(RecordGroup& group);

  Destination& destination() { return *destination_; }
  SinkStats stats();
  std::vector<Metric> metrics();

 private:
  friend class ShardWriter;

  Task<> route_and_add(std::shared_ptr<RecordGroup> group);
  Task<> await_outcome(RecordGroup& group);

  Runtime& runtime_;
  std::unique_ptr<Destination> destination_;
  DeadLetters dead_letters_;
  Logger log_;
  /// The records that have stopped a shard, all of whose predecessors are stored.
  std::set<std::string> blocking_records_;
  /// By shard, the end of a deferred batch that failed. It is read again, perhaps by a new handler, and up to there
  /// nothing is deferred: only a failure that a handler throws comes under `onHandlerFailure`.
  std::map<std::string, Position> failed_through_;
  WriteQueue queue_;
};

std::shared_ptr<RecordGroup> group_of(const Batch& batch);

/// Differs for each shard of each stream.
std::string shard_name(const ShardInfo& shard);

}  // namespace tailrace::sinks
