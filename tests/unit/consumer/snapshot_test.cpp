#include <limits>

#include <gmock/gmock.h>

#include "consumer/monitoring/shard_lag.hpp"
#include "unit/consumer/collecting_worker.hpp"

namespace tailrace::consumer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST(CheckpointClock, NeverPutsACheckpointLaterThanItIs) {
  constexpr int batches = 5000;
  CheckpointClock clock;
  EXPECT_FALSE(clock.time_of(Position::trim_horizon()));
  for (int number = 1; number <= batches; ++number) {
    const std::string sequence_number = std::to_string(number);
    const Record record({.sequence_number = sequence_number, .arrival_time = from_epoch_millis(number)});
    clock.note_read({&record, 1}, from_epoch_millis(number));
  }
  clock.note_read({}, from_epoch_millis(9000));
  EXPECT_EQ(clock.time_of(Position::trim_horizon()), from_epoch_millis(1));
  for (int number = 1; number < batches; ++number)
    ASSERT_LE(clock.time_of(Position(std::to_string(number))), from_epoch_millis(number + 1));
  EXPECT_EQ(clock.time_of(Position("4999")), from_epoch_millis(5000));
  EXPECT_EQ(clock.time_of(Position("5000")), from_epoch_millis(9000));
}

TEST(PublishedSnapshot, ShowsAWorkerThatHangsAsDeadAndFallingBehind) {
  PublishedSnapshot published;
  const Instant start{};
  EXPECT_TRUE(published.read(start + 1h).live());
  EXPECT_FALSE(published.read(start).ready());

  published.post({.phase = Snapshot::Phase::running, .shards = {{.fetch_lag = 1s, .checkpoint_lag = 4s}}}, start);
  EXPECT_TRUE(published.read(start + 30s).live());
  const Snapshot late = published.read(start + 31s);
  EXPECT_EQ(late.why_not_live, "the thread that keeps the leases has been blocked for 31 s");
  EXPECT_FALSE(late.ready());
  EXPECT_EQ(late.shards[0].fetch_lag, 32s);
  EXPECT_EQ(late.shards[0].checkpoint_lag, 35s);

  published.post({.phase = Snapshot::Phase::stopped}, start);
  EXPECT_TRUE(published.read(start + 1h).live());
}

TEST(Prometheus, KeepsOtherPeoplesTextInItsPlace) {
  const std::string page = to_prometheus({.metrics = {
                                              {"hot", "a\\b\nc", Metric::Kind::gauge, {{"key", "\"}\n\\\xff"}}, 1.5},
                                              {.name = "9 lives\n", .labels = {{"a-b", "c"}}, .value = 2},
                                              {.name = "hot", .labels = {{"key", "\"}\n\\\xfe"}}, .value = 3},
                                              {.name = "hot", .value = std::numeric_limits<double>::infinity()},
                                          }});
  EXPECT_THAT(page, HasSubstr("# TYPE _9_lives_ gauge\n_9_lives_{a_b=\"c\"} 2\n"));
  EXPECT_THAT(page, HasSubstr(R"(# HELP hot a\\b\\x0ac
# TYPE hot gauge
hot +Inf
hot{key="\"}\\x0a\\)"
                              "\uFFFD\"} 1.5\n# HELP tailrace"));
}

TEST(Snapshot, HasTheApplicationsMetricsUnlessTheirSourceThrows) {
  simulation::Cloud cloud;
  cloud.kinesis.create_stream("orders", 1);
  std::vector<std::string> warnings;
  bool broken = false;
  WorkerConfig config = simulated_config("one", warnings);
  config.stream = "orders";
  config.metrics = [&] {
    if (broken) throw std::runtime_error("no sink");
    return std::vector<Metric>{{"rows_total", "Rows.", Metric::Kind::counter, {}, 7}};
  };
  Records delivered;
  const CollectingWorker running(cloud, config, delivered);
  const auto page_after = [&](Duration time) {
    cloud.world.run_for(time);
    return to_prometheus(config.published->read(running.process.now()));
  };
  EXPECT_THAT(page_after(10s), HasSubstr("# TYPE rows_total counter\nrows_total 7\n"));
  broken = true;
  EXPECT_THAT(page_after(10s), testing::AllOf(Not(HasSubstr("rows_total")), HasSubstr("\ntailrace_ready 1\n")));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("no sink")));
}

TEST(Pause, NamesAShardOfOneOfManyStreamsFromBeforeTheStart) {
  simulation::Cloud cloud;
  std::vector<std::string> warnings;
  WorkerConfig config = simulated_config("one", warnings);
  for (const std::string stream : {"orders", "refunds"}) {
    cloud.kinesis.create_stream(stream, 1);
    cloud.kinesis.put(stream, stream, "record");
    config.streams.push_back({stream, Start::oldest()});
  }
  config.pauses.shards = {{"orders", "shardId-000000000000"}};
  Records delivered;
  CollectingWorker running(cloud, config, delivered);
  cloud.world.run_for(10min);
  EXPECT_THAT(delivered, ElementsAre(testing::Key("refunds")));

  const ShardSnapshot refunds = config.published->read(running.process.now()).shards.at(1);
  running.worker.set_pauses({.shards = {{refunds.stream_id, refunds.shard_id}}});
  cloud.kinesis.put("refunds", "refunds", "later");
  cloud.world.run_for(10s);
  EXPECT_EQ(delivered, (Records{{"orders", {"record"}}, {"refunds", {"record"}}}));
}

}  // namespace
}  // namespace tailrace::consumer
