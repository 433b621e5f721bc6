#include <gmock/gmock.h>

#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// A stream of one shard that keeps its records for 24 hours, from 2027-01-15T08:00:00Z on.
class Ageing : public testing::TestWithParam<RetrievalMode> {
 protected:
  Ageing() {
    config.stream = "orders";
    config.settings.retrieval_mode = GetParam();
  }

  void put(std::string data) { cloud.kinesis.put("orders", "key", std::move(data)); }
  void wait(Duration time) { cloud.world.run_for(time); }
  /// Runs a worker to the tip of the stream, and returns what it threw.
  std::optional<Error> consume() {
    WorkerConfig once = config;
    once.settings.stop_when_caught_up = true;
    simulation::Process process = cloud.process();
    Worker worker(process, once, [this](Progress&) { return std::make_unique<CollectingWorker::Handler>(delivered); });
    const Result<> result = process.run(attempt(worker.run()));
    return result ? std::nullopt : std::optional(result.error());
  }
  /// Leaves the lease as Java would have written it.
  void forget_time() {
    cloud.dynamodb.call("UpdateItem", R"({"TableName":"billing","Key":{"leaseKey":{"S":"shardId-000000000000"}},
                                          "UpdateExpression":"REMOVE tailraceReadTo"})");
  }
  uint64_t gaps() const { return config.published->counters.read().aged_out_gaps; }

  simulation::Cloud cloud;
  simulation::Stream& stream = cloud.kinesis.create_stream("orders", 1);
  std::vector<std::string> warnings;
  WorkerConfig config = simulated_config("one", warnings);
  Records delivered;
};

TEST_P(Ageing, WhileNobodyReadsIsReportedOnce) {
  put("read");
  consume();
  put("lost");
  wait(30h);
  put("late");
  consume();
  consume();
  EXPECT_THAT(delivered["key"], ElementsAre("read", "late"));
  EXPECT_THAT(warnings,
              ElementsAre(testing::ContainsRegex(
                  "shardId-000000000000 have aged out unread: .* from 2027-01-15T08:00.* to 2027-01-15T14:00")));
  EXPECT_EQ(gaps(), 1);
}

TEST_P(Ageing, StopsEveryWorkerUntilThatIsAccepted) {
  config.settings.stop_on_aged_out_records = true;
  put("read");
  consume();
  put("lost");
  wait(30h);
  put("late");
  for (int run = 0; run < 2; ++run) EXPECT_EQ(consume().value().code(), Errc::records_lost);
  EXPECT_THAT(delivered["key"], ElementsAre("read"));

  config.settings.stop_on_aged_out_records = false;
  EXPECT_FALSE(consume());
  config.settings.stop_on_aged_out_records = true;
  EXPECT_FALSE(consume());
  EXPECT_THAT(delivered["key"], ElementsAre("read", "late"));
}

TEST_P(Ageing, OfTheCheckpointOfAnIdleShardIsNoLoss) {
  put("read");
  for (int day = 0; day < 4; ++day, wait(20h)) consume();
  put("next");
  consume();
  EXPECT_THAT(delivered["key"], ElementsAre("read", "next"));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_P(Ageing, GoesByTheRetentionPeriodOfTheMoment) {
  config.application = "";
  put("read");
  CollectingWorker running(cloud, config, delivered);
  wait(1min);
  running.worker.set_pauses({.everything = true});
  put("kept");
  wait(20h);
  stream.retention = 48h;
  wait(10h);
  running.worker.set_pauses({});
  wait(1min);
  EXPECT_THAT(warnings, IsEmpty());

  running.worker.set_pauses({.everything = true});
  put("lost");
  wait(49h);
  running.worker.set_pauses({});
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("read", "kept"));
  EXPECT_EQ(gaps(), 1);
}

TEST_P(Ageing, BeforeAnApplicationBeginsIsNoLoss) {
  for (int minute = 0; minute < 30 * 60; ++minute, wait(1min)) put("record");
  wait(30s);
  cloud.kinesis.short_reply_chance = 0.5;
  consume();
  EXPECT_EQ(delivered["key"].size(), (24 * 60) - 1);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_P(Ageing, BeforeAFirstCheckpointIsReported) {
  config.start = Start::latest();
  consume();
  put("lost");
  wait(25h);
  consume();
  EXPECT_EQ(gaps(), 1);
}

TEST_P(Ageing, UnderJavaIsToldByTheOldestRecordThatIsLeft) {
  put("read");
  consume();
  forget_time();
  for (int minute = 0; minute < 25 * 60; ++minute, wait(1min)) put("record");
  consume();
  EXPECT_EQ(gaps(), 1);

  warnings.clear();
  forget_time();
  wait(30h);
  put("after a quiet day");
  config.settings.stop_on_aged_out_records = true;
  EXPECT_FALSE(consume());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("unless shardId-000000000000 was quiet")));
}

TEST_P(Ageing, IsNotInferredFromATimeThatJavaLeftBehind) {
  put("read");
  consume();
  wait(72h);
  const std::string checkpoint = cloud.kinesis.put("orders", "key", "read by Java").text();
  cloud.dynamodb.call("UpdateItem", R"({"TableName":"billing","Key":{"leaseKey":{"S":"shardId-000000000000"}},
      "UpdateExpression":"SET checkpoint = :new","ExpressionAttributeValues":{":new":{"S":")" +
                                        checkpoint + R"("}}})");
  put("next");
  consume();
  EXPECT_THAT(delivered["key"], ElementsAre("read", "next"));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_P(Ageing, AfterARewindByHandGoesByTheRecordsThatAreRead) {
  for (const char* data : {"first", "second", "third"}) put(data);
  wait(20h);
  consume();
  cloud.dynamodb.call("UpdateItem", R"({"TableName":"billing","Key":{"leaseKey":{"S":"shardId-000000000000"}},
      "UpdateExpression":"SET checkpoint = :new","ExpressionAttributeValues":{":new":{"S":"TRIM_HORIZON"}}})");
  cloud.kinesis.records_per_event = 1;
  config.settings.max_records = 1;
  config.settings.stop_after_records = 1;
  consume();
  wait(5h);
  consume();
  EXPECT_EQ(gaps(), 1);
}

TEST_P(Ageing, OfAWholeShardIsReportedAndItsChildrenAreRead) {
  put("read");
  consume();
  put("lost");
  stream.split(0, cloud.world.wall_time());
  wait(25h);
  put("late");
  config.settings.stop_on_aged_out_records = true;
  EXPECT_THAT(consume().value().what(), HasSubstr("the whole shard has left the stream"));
  config.settings.stop_on_aged_out_records = false;
  consume();
  EXPECT_THAT(delivered["key"], ElementsAre("read", "late"));
}

TEST_P(Ageing, ThatLeavesTheReaderStuckIsGotPast) {
  cloud.kinesis.aged_positions_stick = true;
  put("read");
  consume();
  put("lost");
  wait(30h);
  put("late");
  const CollectingWorker running(cloud, config, delivered);
  wait(1min);
  EXPECT_THAT(delivered["key"], ElementsAre("read", "late"));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("reopened at the oldest record"), HasSubstr("have aged out unread")));
}

// The lag is that of the edge, but what was read last has not quite left the stream.
TEST_P(Ageing, AReaderThatIsReopenedRepeatsNothing) {
  put("first");
  put("second");
  const CollectingWorker running(cloud, config, delivered);
  wait(1min);
  put("third");
  cloud.kinesis.every_position_sticks = true;
  wait(5min);
  EXPECT_THAT(delivered["key"], ElementsAre("first", "second", "third"));
  EXPECT_THAT(warnings, testing::Contains(HasSubstr("reopened at the oldest record")));
}

INSTANTIATE_TEST_SUITE_P(By, Ageing, testing::Values(RetrievalMode::polling, RetrievalMode::fan_out),
                         [](const auto& test) { return test.param == RetrievalMode::polling ? "polling" : "fan_out"; });

// Each read misses less than a second's worth, which the clock alone could explain.
TEST(SlowReader, IsOvertakenALittleAtEachRead) {
  simulation::Cloud cloud;
  cloud.kinesis.create_stream("orders", 1);
  for (int count = 0; count < 3000; ++count, cloud.world.run_for(50ms)) cloud.kinesis.put("orders", "key", "record");
  cloud.world.run_for(24h - 160s);

  std::vector<std::string> warnings;
  WorkerConfig config = simulated_config("one", warnings);
  config.stream = "orders";
  config.settings.max_records = 2;
  Records delivered;
  const CollectingWorker running(cloud, config, delivered);
  cloud.world.run_for(3min);
  EXPECT_LT(delivered["key"].size(), 2000);
  EXPECT_GT(config.published->counters.read().aged_out_gaps, 10);
  EXPECT_THAT(warnings, testing::SizeIs(3)) << "one line a minute";
}

}  // namespace
}  // namespace tailrace::consumer
