#pragma once

#include "consumer/delivery/shard_consumer.hpp"
#include "consumer/monitoring/watchdog.hpp"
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
  aws::Access kinesis{};
  aws::Access dynamodb{};
  aws::Access cloudwatch{};
  LogCallback log{};
  std::shared_ptr<MemoryBudget> memory{};
  /// A sink's or the application's own.
  MetricSource metrics{};
  Pauses pauses{};
  std::shared_ptr<PublishedSnapshot> published = std::make_shared<PublishedSnapshot>();
};

/// Everything that one worker does, on whichever runtime it is given. It runs once.
class Worker {
 public:
  Worker(Runtime& runtime, WorkerConfig config, HandlerFactory make_handler);

  /// Returns after a stop, or throws after stopping as cleanly as it can.
  Task<> run();
  void request_stop();
  void set_streams(std::vector<StreamOptions> streams) { streams_.replace(std::move(streams)); }
  void set_pauses(Pauses pauses) { watchdog_.set_pauses(std::move(pauses)); }
  /// Stops, and has `run` throw the first failure given.
  void fail(std::exception_ptr failure);

 private:
  std::unique_ptr<fleet::ShardAllocator> make_source();
  void refuse_stored_future_start(const fleet::Lease& lease) const;
  Task<> read_shard(fleet::Tenure& tenure);
  /// Null when polling.
  Registration* registration_for(const std::string& stream_id);
  Task<> until_stopped();
  Task<> stop_when_caught_up();

  Runtime& runtime_;
  WorkerConfig config_;
  Logger log_;
  aws::Client kinesis_client_;
  aws::Client dynamodb_client_;
  fleet::Streams streams_;
  cloudwatch::Metrics metrics_;
  std::optional<fleet::Tables> tables_;
  Shared shared_;
  std::map<std::string, Registration> registrations_;
  std::exception_ptr failure_;
  std::unique_ptr<fleet::ShardAllocator> source_;
  Watchdog watchdog_;
};

}  // namespace tailrace::consumer
