#pragma once

#include <map>
#include <string>
#include <vector>

#include "consumer/worker.hpp"
#include "simulation/cloud.hpp"

namespace tailrace::consumer {

/// Each partition key's payloads, in order.
using Records = std::map<std::string, std::vector<std::string>>;

/// For a worker of the application `billing` that has yet to be given its streams.
inline WorkerConfig simulated_config(const std::string& id, std::vector<std::string>& warnings) {
  const aws::Access access{.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }};
  WorkerConfig config{.stream = "",
                      .application = "billing",
                      .worker_id = id,
                      .start = Start::oldest(),
                      .source_access = access,
                      .dynamodb = access,
                      .cloudwatch = access};
  config.settings.strategy = AssignmentStrategy::lease_count;
  config.settings.log_level = LogLevel::warning;
  config.log = [&warnings](LogLevel, std::string_view line) { warnings.emplace_back(line); };
  config.memory = std::make_shared<MemoryBudget>(size_t{1} << 20);
  return config;
}

/// A running worker in a process of its own, which crashes when this is destroyed.
struct CollectingWorker {
  class Handler final : public ShardHandler {
   public:
    explicit Handler(Records& delivered) : delivered_(delivered) {}
    Task<> process(Batch batch) override {
      for (const Record& record : batch) delivered_[std::string(record.partition_key())].emplace_back(record.data());
      co_return;
    }

   private:
    Records& delivered_;
  };

  CollectingWorker(simulation::Cloud& cloud, const WorkerConfig& config, Records& delivered)
      : process(cloud.world, cloud.network, config.worker_id),
        worker(process, config, [&delivered](Progress&) { return std::make_unique<Handler>(delivered); }) {
    process.spawn(worker.run());
  }
  ~CollectingWorker() { process.crash(); }

  simulation::Process process;
  Worker worker;
};

}  // namespace tailrace::consumer
