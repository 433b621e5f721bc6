#pragma once

#include <map>
#include <set>

#include "consumer/delivery/shard_handler.hpp"
#include "tables/sinks/write_queue.hpp"

namespace tailrace::sinks {

/// The procedures behind a Sink, for any number of shards on one runtime.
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
  /// Sends no more of it, and tells nobody.
  void withdraw(RecordGroup& group);

  /// For a stop that must not wait long for a silent table or a hot key. After this time the handlers drop what is not
  /// stored, so it is not checkpointed, and is read again.
  void abandon_after(Duration patience);

  /// A handler for one shard, which must not outlive this. If it may `read_ahead`, it defers its batches, unless
  /// the run has a set end.
  std::unique_ptr<consumer::ShardHandler> handler(bool read_ahead);

  Destination& destination() { return *destination_; }
  SinkStats stats();
  std::vector<Metric> metrics();

 private:
  class Handler;
  friend class ShardWriter;

  Task<> route_and_add(std::shared_ptr<RecordGroup> group);
  Task<> await_outcome(RecordGroup& group);
  Task<> until_abandoned();

  Runtime& runtime_;
  std::unique_ptr<Destination> destination_;
  DeadLetters dead_letters_;
  Logger log_;
  /// The records that have stopped a shard, all of whose predecessors are stored.
  std::set<std::string> stoppers_;
  /// By shard, the end of a deferred batch that failed. It is read again, perhaps by a new handler, and up to there
  /// nothing is deferred: only a failure that a handler throws comes under `onHandlerFailure`.
  std::map<std::string, Position> failed_through_;
  Instant abandon_at_ = Instant::max();
  Signal abandonment_set_;
  WriteQueue queue_;
};

std::shared_ptr<RecordGroup> group_of(const Batch& batch);

/// Differs for each shard of each stream.
std::string shard_name(const ShardInfo& shard);

}  // namespace tailrace::sinks
