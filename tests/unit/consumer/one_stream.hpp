#pragma once

#include <list>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {

/// The application `billing` on the stream `orders`, of one shard, in each way of reading.
class OneStream : public testing::TestWithParam<RetrievalMode> {
 protected:
  OneStream() {
    config.stream = "orders";
    config.settings.retrieval_mode = GetParam();
    config.settings.log_level = LogLevel::info;
  }

  CollectingWorker& start() {
    config.worker_id = fmt::format("w{}", ++started);
    return workers.emplace_back(cloud, config, delivered);
  }
  void wait(Duration time) { cloud.world.run_for(time); }
  std::string put(std::string data) { return cloud.kinesis.put("orders", "key", std::move(data)).text(); }
  /// As it is stored, which is all that Java goes by.
  std::string checkpoint(size_t shard = 0) const {
    const simulation::Attribute* lease = cloud.dynamodb.find("billing", simulation::shard_id(shard));
    return lease != nullptr ? std::string(lease->text_of("checkpoint")) : "no lease";
  }
  /// Changes the first shard's lease as another kind of worker would.
  void overwrite_checkpoint(std::string_view text) {
    cloud.dynamodb.call("UpdateItem", fmt::format(R"({{"TableName":"billing","Key":{{"leaseKey":{{"S":"{}"}}}},
        "UpdateExpression":"SET checkpoint = :new REMOVE tailraceSkipTo, tailraceLatest ADD leaseCounter :two",
        "ExpressionAttributeValues":{{":new":{{"S":"{}"}},":two":{{"N":"2"}}}}}})",
                                                  simulation::shard_id(0), text));
  }

  simulation::Cloud cloud;
  simulation::Stream& stream = cloud.kinesis.create_stream("orders", 1);
  std::vector<std::string> log;
  WorkerConfig config = simulated_config("", log);
  Records delivered;
  int started = 0;
  std::list<CollectingWorker> workers;
};

inline std::string mode_name(const testing::TestParamInfo<RetrievalMode>& test) {
  return test.param == RetrievalMode::polling ? "polling" : "fan_out";
}

}  // namespace tailrace::consumer
