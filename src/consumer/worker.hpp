// The consumer: a worker that reads the shards which the fleet gives it, and delivers their records to a handler.
//
// delivery/ takes a shard from its reader to its handler, and turns acknowledgements into checkpoints. monitoring/
// watches that from outside, for stalls, lag and health. The public Consumer runs a Worker on a real runtime.
#pragma once

#include "consumer/delivery/dead_letter_outlet.hpp"
#include "consumer/delivery/shard_handler.hpp"
#include "consumer/monitoring/watchdog.hpp"
#include "consumer/stop_condition.hpp"
#include "fleet/store/tables.hpp"

namespace tailrace::consumer {

struct WorkerConfig {
  std::string stream;
  /// If there is no single `stream`.
  std::vector<StreamOptions> streams{};
  /// Empty for a plain reader.
  std::string application{};
  std::string worker_id{};
  Start start{};
  Settings settings{};
  aws::Access source_access{};
  aws::Access dynamodb{};
  aws::Access cloudwatch{};
  LogCallback log{};
  std::shared_ptr<MemoryBudget> memory{};
  /// A sink's or the application's own.
  MetricSource metrics{};
  DeadLetterCallback dead_letter{};
  RecordFilter filter{};
  Pauses pauses{};
  std::shared_ptr<PublishedSnapshot> published = std::make_shared<PublishedSnapshot>();
};

/// Everything that one worker does, on whichever runtime it is given. It runs once.
class Worker {
 public:
  /// Without a `catalog`, the streams are those in AWS.
  Worker(Runtime& runtime, WorkerConfig config, HandlerFactory make_handler,
         std::unique_ptr<source::Catalog> catalog = {});

  /// Returns after a stop, or throws after stopping as cleanly as it can.
  Task<> run();
  void request_stop() { stop_.request_stop(); }
  void set_streams(std::vector<StreamOptions> streams) { streams_.replace(std::move(streams)); }
  void set_pauses(Pauses pauses);
  /// Stops, and has `run` throw the first failure given.
  void fail(std::exception_ptr failure);

 private:
  std::unique_ptr<fleet::ShardAllocator> make_allocator();
  void refuse_stored_future_start(const fleet::Lease& lease) const;
  TaskGroup::FailureHandler failure_handler();
  Task<> read_shard(fleet::Tenure& tenure);
  void set_up_reading(const std::string& stream_id);
  bool was_never_answered() const;
  /// Whether the records that are wanted come to an end, however long the stream goes on.
  bool has_last_record() const;
  Task<> stop_when_done();
  /// Logs and counts each such stream once. If every stream has ended, returns the error of one.
  std::optional<Error> report_ended_streams();
  /// Once they have been read to their last records.
  Task<> fail_when_streams_have_ended();

  Runtime& runtime_;
  WorkerConfig config_;
  Logger log_;
  std::unique_ptr<source::Catalog> catalog_;
  aws::Client dynamodb_client_;
  fleet::Streams streams_;
  cloudwatch::Metrics metrics_;
  std::optional<fleet::Tables> tables_;
  DeadLetterOutlet dead_letters_;
  Context context_;
  HandlerFactory make_handler_;
  StopCondition stop_;
  source::ReadTurns read_turns_;
  HeldShards shards_;
  /// By the stream's id.
  std::map<std::string, std::shared_ptr<StreamOutcomes>> outcomes_;
  std::set<std::string> ended_streams_;
  std::exception_ptr failure_;
  /// It owns the tasks that read the shards, which use all of the above.
  std::unique_ptr<fleet::ShardAllocator> allocator_;
  Watchdog watchdog_;
};

}  // namespace tailrace::consumer
