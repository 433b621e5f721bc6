// Where an application begins, and that nobody can skip from there.

#include "unit/consumer/one_stream.hpp"

namespace tailrace::consumer {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class Beginning : public OneStream {
 protected:
  Beginning() {
    put("older");
    wait(1h);
    last_before_launch = put("old");
    wait(10min);
  }

  std::string last_before_launch;
};

TEST_P(Beginning, OfAnApplicationIsTheOldestRecordByDefault) {
  config.start = {};
  start();
  wait(20s);
  EXPECT_THAT(delivered["key"], ElementsAre("older", "old"));
  EXPECT_THAT(log,
              Contains("application 'billing' is new to stream 'orders', and begins with the oldest record").Times(1));
}

TEST_P(Beginning, OfAPlainReaderIsTheTipByDefault) {
  config.start = {};
  config.application = "";
  start();
  wait(20s);
  put("new");
  wait(20s);
  EXPECT_THAT(delivered["key"], ElementsAre("new"));
  EXPECT_THAT(log, Contains(HasSubstr("beginning with the records that arrive from 2027")).Times(1));
}

TEST_P(Beginning, AtLatestSkipsNothingWhenTheClockIsAhead) {
  config.start = Start::latest();
  config.application = "";
  for (Duration skew = 0s; skew <= 3s; skew += 250ms) {
    wait(2100ms);
    delivered.clear();
    start().process.clock_skew = skew;
    put("at the launch");
    wait(20s);
    EXPECT_THAT(delivered["key"], ElementsAre("at the launch")) << to_millis(skew);
    workers.clear();
  }
}

TEST_P(Beginning, OfManyStreamsOutlivesALeaderThatMadeNoLease) {
  config.stream = "";
  config.streams = {{"orders", Start::latest()}};
  for (const char* name : {"orders", "refunds"}) {
    cloud.network.choose_fault = [](const simulation::Call& call) {
      return call.operation == "ListShards" ? simulation::Fault::unreachable : simulation::Fault::none;
    };
    start();
    wait(30s);
    workers.clear();
    cloud.kinesis.put(name, name, "between the workers");
    wait(1min);
    cloud.network.choose_fault = nullptr;
    start();
    wait(1min);
    EXPECT_THAT(delivered[name], ElementsAre("between the workers"));
    workers.clear();

    if (config.streams.size() == 2) break;
    cloud.kinesis.create_stream("refunds", 1);
    cloud.kinesis.put("refunds", "refunds", "before it was listed");
    wait(1min);
    config.streams.push_back({"refunds", Start::latest()});
  }
  EXPECT_FALSE(delivered.contains("key"));
  EXPECT_THAT(cloud.dynamodb.find("billing", "Migration3.0")->item_json(), testing::Not(HasSubstr("tailraceStartAt")));
}

TEST_P(Beginning, AtLatestIsNeverStoredAsLatest) {
  config.start = Start::latest();
  std::vector<std::string> stored;
  cloud.dynamodb.on_change = [&](const simulation::FakeDynamoDb::Change&) {
    if (stored.empty() || stored.back() != checkpoint()) stored.push_back(checkpoint());
  };
  start();
  wait(1min);
  EXPECT_THAT(stored, ElementsAre("no lease", "TRIM_HORIZON", last_before_launch));
  workers.clear();
  put("new");
  start();
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("new"));
}

TEST_P(Beginning, AtLatestIsARecordAfterEvenTheShortestRun) {
  last_before_launch = put("just before");
  wait(2s);
  config.start = Start::latest();
  Worker& worker = start().worker;
  while (checkpoint() == "no lease") wait(1ms);
  wait(1s);
  worker.request_stop();
  wait(10s);
  EXPECT_EQ(checkpoint(), last_before_launch);
}

TEST_P(Beginning, AtLatestHoldsForAWorkerThatFindsOnlyTheTime) {
  config.start = Start::latest();
  start();
  wait(2s);
  workers.clear();
  ASSERT_EQ(checkpoint(), "TRIM_HORIZON");
  put("new");
  config.start = Start::oldest();
  start();
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("new"));
}

TEST_P(Beginning, AtLatestIsARecordFromTheFirstIfJavaMayGetTheLease) {
  cloud.dynamodb.call("CreateTable", R"({"TableName":"billing","BillingMode":"PAY_PER_REQUEST",
      "AttributeDefinitions":[{"AttributeName":"leaseKey","AttributeType":"S"}],
      "KeySchema":[{"AttributeName":"leaseKey","KeyType":"HASH"}]})");
  wait(10s);
  cloud.dynamodb.call("PutItem", fmt::format(R"({{"TableName":"billing","Item":{{"leaseKey":{{"S":"java"}},
      "entityType":{{"S":"WORKER_METRIC_STATS"}},"lut":{{"N":"{}"}}}}}})",
                                             epoch_millis(cloud.world.wall_time()) / 1000));
  config.start = Start::latest();
  start();
  while (checkpoint() == "no lease") wait(1ms);
  EXPECT_EQ(checkpoint(), last_before_launch);
}

TEST_P(Beginning, ThatJavaLeftAtLatestIsTheLaunchOfTheWorkerThatTakesOver) {
  config.start = Start::latest();
  start();
  wait(2s);
  workers.clear();
  overwrite_checkpoint("LATEST");
  start();
  put("while Java's lease ran out");
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("while Java's lease ran out"));
}

INSTANTIATE_TEST_SUITE_P(By, Beginning, testing::Values(RetrievalMode::polling, RetrievalMode::fan_out), mode_name);

}  // namespace
}  // namespace tailrace::consumer
