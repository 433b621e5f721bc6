#include <list>

#include <gmock/gmock.h>

#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

/// Workers that read the stream `orders` by fan-out.
struct Application {
  Application(uint64_t seed, size_t shards) : cloud(seed), stream(cloud.kinesis.create_stream("orders", shards)) {}

  Worker& start(const std::string& id) {
    WorkerConfig config = simulated_config(id, warnings);
    config.stream = "orders";
    config.settings.retrieval_mode = RetrievalMode::fan_out;
    return members.emplace_back(cloud, config, delivered).worker;
  }

  void run_with_traffic(Duration duration) {
    for (const Duration end = cloud.world.now() + duration; cloud.world.now() < end; cloud.world.run_for(2s)) {
      for (const char* key : {"a", "b", "c", "d", "e"}) {
        cloud.kinesis.put("orders", key, sent[key].emplace_back(std::to_string(cloud.world.now().count())));
      }
    }
  }

  simulation::Cloud cloud;
  simulation::Stream& stream;
  Records sent;
  Records delivered;
  std::vector<std::string> warnings;
  std::list<CollectingWorker> members;
};

TEST(FanOut, RenewsEveryFiveMinutesWithoutAGapOrAWord) {
  Application application(1, 1);
  application.start("one");
  application.run_with_traffic(6min);
  application.cloud.world.run_for(6min);
  application.run_with_traffic(4min);
  EXPECT_EQ(application.delivered, application.sent);
  EXPECT_EQ(application.cloud.network.sent("SubscribeToShard"), 4);
  EXPECT_EQ(application.cloud.network.sent("GetRecords"), 0);
  EXPECT_THAT(application.warnings, IsEmpty());
}

TEST(FanOut, WorkersShareOneConsumerAndTakeSubscriptionsOver) {
  Application application(1, 4);
  Worker& first = application.start("one");
  application.start("two");
  application.run_with_traffic(10s);
  application.start("three");
  application.run_with_traffic(4s);
  first.request_stop();
  application.run_with_traffic(1min);
  EXPECT_EQ(application.delivered, application.sent);
  EXPECT_GT(application.cloud.network.sent("SubscribeToShard"), 4);
}

TEST(FanOut, LosesTheRaceToRegister) {
  Application application(1, 1);
  simulation::Cloud& cloud = application.cloud;
  cloud.network.choose_fault = [&](const simulation::Call& call) {
    if (call.operation == "RegisterStreamConsumer")
      cloud.kinesis.call(call.operation, JsonDocument(call.request.body).root(), "rival");
    return simulation::Fault::none;
  };
  application.start("one");
  application.run_with_traffic(20s);
  EXPECT_EQ(application.delivered, application.sent);
  EXPECT_THAT(application.warnings, IsEmpty());
}

using FanOutSeed = testing::TestWithParam<uint64_t>;

TEST_P(FanOutSeed, DeliversEachRecordOnceThroughFaults) {
  using enum simulation::Fault;
  Application application(GetParam(), 2);
  simulation::Cloud& cloud = application.cloud;
  application.start("one");
  application.run_with_traffic(10s);

  cloud.network.stream_fault_chance = cloud.kinesis.event_failure_chance = 0.03;
  cloud.kinesis.short_reply_chance = 0.3;
  cloud.kinesis.subscription_life = 20s;
  cloud.network.choose_fault = [&](const simulation::Call& call) {
    if (call.service != "Kinesis" || !cloud.world.random().chance(0.2)) return none;
    return cloud.world.random().pick(std::array{unreachable, request_lost, reply_lost, throttled, applied_then_error});
  };
  application.run_with_traffic(1min);
  application.stream.split(0, cloud.world.wall_time());
  application.run_with_traffic(1min);
  cloud.kinesis.deregister_consumers();
  application.run_with_traffic(1min);
  application.stream.merge(3, 1, cloud.world.wall_time());
  application.run_with_traffic(1min);

  cloud.network.stream_fault_chance = cloud.kinesis.event_failure_chance = 0;
  cloud.network.choose_fault = nullptr;
  cloud.world.run_for(3min);
  EXPECT_EQ(application.delivered, application.sent);
  EXPECT_THAT(application.warnings, Contains(HasSubstr("will be registered again")));
}

INSTANTIATE_TEST_SUITE_P(Of, FanOutSeed, testing::Range<uint64_t>(1, 9));

}  // namespace
}  // namespace tailrace::consumer
