#include <fmt/format.h>
#include <gmock/gmock.h>

#include "simulation/fleet/fleet.hpp"

namespace tailrace::simulation {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::Field;
using testing::Gt;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Lt;
using State = ShardSnapshot::State;

auto about(Duration time) { return AllOf(Gt(time - 3s), Lt(time + 3s)); }

/// The worker `a`, at rest with both shards of a stream, polling or by fan-out.
class Watched : public testing::TestWithParam<RetrievalMode> {
 protected:
  Watched() {
    fleet.settings.retrieval_mode = GetParam();
    fleet.log = [this](const std::string&, std::string line) { log.push_back(std::move(line)); };
  }

  void start() {
    worker = &fleet.start("a");
    fleet.produce_everywhere();
    fleet.expect_rest_within(1min);
    run_with_traffic(10s);
    log.clear();
  }
  void run_with_traffic(Duration duration) {
    for (const Duration end = fleet.cloud.world.now() + duration; fleet.cloud.world.now() < end; fleet.run_for(1s))
      fleet.produce_everywhere();
  }
  void expect_recovery() {
    fleet.expect_rest_within(1min);
    fleet.run_for(2s);
    EXPECT_EQ(worker->snapshot().why_not_ready, "");
    EXPECT_THAT(worker->snapshot().shards, Each(Field(&ShardSnapshot::checkpoint_lag, Lt(10s))));
    EXPECT_EQ(fleet.ledger.duplicates(), 0);
  }
  ShardSnapshot shard(size_t number = 0) const { return worker->snapshot().shards.at(number); }
  size_t reads() const { return fleet.cloud.network.sent("GetRecords") + fleet.cloud.network.sent("SubscribeToShard"); }

  Fleet fleet{1, 2};
  Member* worker = nullptr;
  std::vector<std::string> log;
};

TEST_P(Watched, IsQuietAndReadyUnderTrafficAndWhenIdle) {
  start();
  run_with_traffic(3min);
  fleet.run_for(10min);
  const Snapshot snapshot = worker->snapshot();
  EXPECT_THAT(log, IsEmpty());
  EXPECT_TRUE(snapshot.live() && snapshot.ready());
  EXPECT_EQ(snapshot.stats.records_delivered, fleet.ledger.records());
  EXPECT_EQ(shard().records_delivered, fleet.ledger.produced(0));
  EXPECT_THAT(snapshot.shards,
              Each(AllOf(Field(&ShardSnapshot::state, State::reading), Field(&ShardSnapshot::checkpoint_lag, Lt(7s)))));
  EXPECT_TRUE(snapshot.fleet->leader);
  EXPECT_EQ(snapshot.fleet->leases, 2);
  EXPECT_EQ(snapshot.fleet->table_migration, "COMPLETE");
}

TEST_P(Watched, RestartsASilentReaderWhileItsLagGrows) {
  start();
  fleet.troubles.push_back({.fault = Fault::request_lost, .matching = "Kinesis"});
  fleet.cloud.network.stream_fault_chance = 1;
  run_with_traffic(50s);
  EXPECT_EQ(shard().state, State::reading);
  EXPECT_THAT(shard().fetch_lag, about(50s));

  run_with_traffic(100s);
  EXPECT_EQ(shard().state, State::silent);
  EXPECT_THAT(shard().fetch_lag, about(150s));
  EXPECT_EQ(worker->snapshot().stats.reader_restarts, 2 * 2);
  EXPECT_EQ(worker->snapshot().why_not_ready, "nothing can be read from shardId-000000000000");
  EXPECT_TRUE(worker->snapshot().live());

  fleet.troubles.clear();
  fleet.cloud.network.stream_fault_chance = 0;
  expect_recovery();
  EXPECT_THAT(log, Contains("shardId-000000000001 is moving again"));
}

TEST_P(Watched, CutsShortARequestThatHangs) {
  fleet.settings.reader_stall = 8s;
  start();
  worker->pause_reading(0, 1s);
  fleet.troubles.push_back({.fault = Fault::request_lost,
                            .matching = GetParam() == RetrievalMode::polling ? "GetShardIterator" : "SubscribeToShard",
                            .times = 1});
  run_with_traffic(14s);
  EXPECT_EQ(worker->snapshot().stats.reader_restarts, 1);
  EXPECT_LT(shard().fetch_lag, 3s);
  expect_recovery();
}

TEST_P(Watched, ReportsAStuckHandlerAndKeepsItsLease) {
  start();
  const size_t moves = fleet.moves;
  worker->blocked = true;
  run_with_traffic(55s);
  EXPECT_THAT(log, IsEmpty());
  run_with_traffic(245s);
  EXPECT_EQ(shard().state, State::stuck);
  EXPECT_THAT(shard().checkpoint_lag, about(300s));
  EXPECT_GT(shard().fetch_lag, 290s);
  EXPECT_EQ(worker->snapshot().stats.handler_stalls, 2);
  EXPECT_EQ(worker->snapshot().stats.reader_restarts, 0);
  EXPECT_EQ(worker->snapshot().why_not_ready, "the handler of shardId-000000000000 is stuck");
  EXPECT_TRUE(worker->snapshot().live());
  EXPECT_THAT(log, Contains(HasSubstr("shardId-000000000000 is stuck: it has been in process for")).Times(3));
  worker->blocked = false;
  expect_recovery();
  EXPECT_EQ(fleet.moves, moves);
}

TEST_P(Watched, TakesAHandlerThatKeepsFailingForStuck) {
  start();
  fleet.habits.throw_chance = 1;
  run_with_traffic(70s);
  EXPECT_EQ(shard().state, State::stuck);
  EXPECT_THAT(log, Contains(HasSubstr("it has been failing at process for")));
  fleet.habits.throw_chance = 0;
  expect_recovery();
}

TEST_P(Watched, GivesUpTheLeasesOfStuckHandlersAndThenAsksForARestart) {
  fleet.settings.release_stuck_lease = true;
  start();
  worker->blocked = true;
  run_with_traffic(70s);
  EXPECT_THAT(log, Contains("giving up the lease of shardId-000000000000: its handler is stuck"));
  EXPECT_EQ(worker->snapshot().fleet->leases, 0);
  EXPECT_TRUE(worker->snapshot().live());

  const Member& other = fleet.start("b");
  run_with_traffic(20s);
  const size_t moves = fleet.moves;
  run_with_traffic(5min);
  EXPECT_EQ(fleet.moves, moves);
  EXPECT_EQ(other.snapshot().fleet->leases, 2);
  EXPECT_THAT(worker->snapshot().why_not_live, HasSubstr("is still stuck"));

  worker->blocked = false;
  fleet.run_for(1min);
  EXPECT_TRUE(worker->snapshot().live());
  EXPECT_EQ(worker->snapshot().fleet->leases, 1);
}

TEST_P(Watched, TellsALackOfMemoryFromASilentReader) {
  fleet.memory_budget = size_t{256} << 10;
  fleet.cloud.kinesis.records_per_event = 2;
  start();
  fleet.habits.defer_chance = 1;
  fleet.habits.longest_deferral = 1000h;
  for (int count = 0; count < 40; ++count) fleet.ledger.produce(0, 1, 10'000);
  fleet.run_for(2min);
  EXPECT_EQ(shard().state, State::short_of_memory);
  EXPECT_THAT(shard().checkpoint_lag, about(2min));
  EXPECT_EQ(worker->snapshot().stats.reader_restarts, 0);
  EXPECT_THAT(log, Contains(HasSubstr("raise memoryBudgetMiB")));
}

TEST_P(Watched, IsNotReadyWithoutDynamoDb) {
  start();
  fleet.troubles.push_back({.fault = Fault::unreachable, .matching = "DynamoDB"});
  fleet.run_for(20s);
  const Snapshot snapshot = worker->snapshot();
  EXPECT_THAT(snapshot.why_not_ready, HasSubstr("DynamoDB has failed for"));
  EXPECT_TRUE(snapshot.live());
  EXPECT_EQ(snapshot.fleet->leases_lost, 2);
  fleet.troubles.clear();
  fleet.expect_rest_within(1min);
  fleet.run_for(2s);
  EXPECT_TRUE(worker->snapshot().ready());
}

TEST_P(Watched, PausesForAnHourWithFlatMemoryAndNoReads) {
  start();
  const size_t moves = fleet.moves;
  worker->pause_reading(std::nullopt, 1h);
  run_with_traffic(5s);
  const size_t reads_before = reads();
  const size_t memory_before = worker->snapshot().record_memory_bytes;
  run_with_traffic(1h - 10s);
  EXPECT_EQ(reads(), reads_before);
  EXPECT_EQ(worker->snapshot().record_memory_bytes, memory_before);
  EXPECT_EQ(shard().state, State::paused);
  EXPECT_THAT(shard().fetch_lag, about(1h - 5s));
  EXPECT_TRUE(worker->snapshot().ready());

  expect_recovery();
  EXPECT_EQ(fleet.moves, moves);
  EXPECT_THAT(log, testing::UnorderedElementsAre("paused shardId-000000000000", "paused shardId-000000000001",
                                                 "resumed shardId-000000000000", "resumed shardId-000000000001"));
}

TEST_P(Watched, PausesOneShardAndWithItItsChildren) {
  start();
  worker->pause_reading(0, 7min);
  run_with_traffic(10s);
  fleet.stream.split(0, fleet.cloud.world.wall_time());
  run_with_traffic(6min);
  EXPECT_GE(fleet.ledger.unfinished(0), 10);
  EXPECT_LE(fleet.ledger.unfinished(1), 2);
  EXPECT_EQ(fleet.ledger.unfinished(2), fleet.ledger.produced(2));
  fleet.run_for(50s);
  expect_recovery();
}

TEST_P(Watched, PausingAHotShardMovesNoLease) {
  fleet.stream.split(0, fleet.cloud.world.wall_time());
  fleet.stream.split(1, fleet.cloud.world.wall_time());
  fleet.settings.max_records = 100;
  start();
  fleet.start("b");
  const auto run_hot = [this](int seconds) {
    for (; seconds > 0; --seconds, fleet.run_for(1s)) fleet.ledger.produce(2, 1, 200'000);
  };
  run_hot(180);
  const size_t moves = fleet.moves;
  for (const char* id : {"a", "b"}) fleet.find(id)->pause_reading(2, 1h);
  fleet.run_for(10min);
  EXPECT_EQ(fleet.moves, moves);
  EXPECT_NE(worker->reading.size(), 2) << "the hot shard should have a worker to itself";
}

TEST_P(Watched, StopsWhilePaused) {
  start();
  worker->pause_reading(std::nullopt, 1h);
  run_with_traffic(10s);
  worker->request_stop();
  fleet.run_for(2s);
  EXPECT_EQ(worker->snapshot().phase, Snapshot::Phase::stopped);
  EXPECT_THAT(log, Contains("let go of shardId-000000000000: this worker is stopping"));
  worker = &fleet.start("b");
  expect_recovery();
}

INSTANTIATE_TEST_SUITE_P(By, Watched, testing::Values(RetrievalMode::polling, RetrievalMode::fan_out),
                         [](const auto& test) { return test.param == RetrievalMode::polling ? "polling" : "fan_out"; });

}  // namespace
}  // namespace tailrace::simulation
