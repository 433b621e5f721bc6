#include <gmock/gmock.h>

#include "consumer/delivery/pooled_handler.hpp"
#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

/// The library's own path to a Processor, on one shard.
struct Library : testing::Test {
  struct Diary final : Processor {
    explicit Diary(std::vector<std::string>& kept) : calls(kept) {}
    void process(const Batch& batch) override {
      for (const Record& record : batch) {
        if (record.data() == "bad") throw std::runtime_error("it is bad");
      }
      for (const Record& record : batch) calls.emplace_back(record.data());
    }
    void lease_lost() override { calls.emplace_back("lost"); }
    std::vector<std::string>& calls;
  };

  Library() { config.stream = "orders"; }
  ~Library() override { process.crash(); }

  void start(std::initializer_list<const char*> records) {
    for (const char* data : records) cloud.kinesis.put("orders", "key", data);
    const auto application = std::make_shared<ProcessorFactory>([this] { return std::make_unique<Diary>(calls); });
    worker.emplace(process, config, [=, this](Progress& progress) {
      return std::make_unique<PooledHandler>(process, progress, application);
    });
    process.spawn(worker->run());
    cloud.world.run_for(10s);
  }
  std::string_view checkpoint() const {
    return cloud.dynamodb.find("billing", "shardId-000000000000")->text_of("checkpoint");
  }

  simulation::Cloud cloud;
  simulation::Stream& stream = cloud.kinesis.create_stream("orders", 1);
  simulation::Process process = cloud.process("one");
  std::vector<std::string> calls;
  std::vector<std::string> warnings;
  WorkerConfig config = simulated_config("one", warnings);
  std::optional<Worker> worker;
};

TEST_F(Library, SkipsOnlyTheBadRecordIfAskedTo) {
  config.settings.max_handler_attempts = 2;
  config.settings.on_handler_failure = FailureAction::skip;
  start({"a", "bad", "b"});
  EXPECT_THAT(calls, ElementsAre("a", "b"));
  EXPECT_EQ(config.published->counters.read().records_skipped, 1);
}

TEST_F(Library, StopsAfterTheLastAttemptWithNothingCheckpointed) {
  config.memory = std::make_shared<MemoryBudget>(size_t{128} << 20);  // So that the first read asks for both.
  config.settings.max_handler_attempts = 2;
  EXPECT_THAT([&] { start({"a", "bad"}); }, testing::ThrowsMessage<Error>(HasSubstr("failed 2 times: it is bad")));
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
}

TEST_F(Library, BeginsNoBatchThatWaitedForAThreadUntilTheLeaseWasLost) {
  start({"a"});
  cloud.kinesis.put("orders", "key", "b");
  process.handler_queue_time = 30s;
  cloud.network.choose_fault = [](const simulation::Call& call) {
    return call.service == "DynamoDB" ? simulation::Fault::unreachable : simulation::Fault::none;
  };
  cloud.world.run_for(2min);
  EXPECT_THAT(calls, ElementsAre("a", "lost"));
  EXPECT_EQ(config.published->counters.read().handler_failures, 0);
}

TEST_F(Library, FinishesNoShardThatExplicitCheckpointsDoNotCover) {
  config.settings.checkpoint_mode = CheckpointMode::on_request;
  start({"a"});
  stream.split(0, cloud.world.wall_time());
  cloud.world.run_for(1min);
  EXPECT_EQ(checkpoint(), "TRIM_HORIZON");
  EXPECT_THAT(warnings, Contains(HasSubstr("none covers the shard's last record")));
}

TEST_F(Library, RewindsWhenTrimHorizonIsSetByHand) {
  const std::string old = cloud.kinesis.put("orders", "key", "old").text();
  cloud.world.run_for(1min);
  config.start = Start::latest();
  start({});
  cloud.world.run_for(15s);
  EXPECT_EQ(checkpoint(), old);
  cloud.dynamodb.call("UpdateItem", R"({"TableName":"billing","Key":{"leaseKey":{"S":"shardId-000000000000"}},
      "UpdateExpression":"SET checkpoint = :oldest REMOVE leaseOwner",
      "ExpressionAttributeValues":{":oldest":{"S":"TRIM_HORIZON"}}})");
  cloud.world.run_for(30s);
  EXPECT_THAT(calls, ElementsAre("lost", "old"));
}

}  // namespace
}  // namespace tailrace::consumer
