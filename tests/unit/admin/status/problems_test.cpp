#include <fmt/format.h>
#include <gmock/gmock.h>

#include "admin/status/status_reader.hpp"
#include "simulation/fleet/fleet.hpp"
#include "source/catalog/aws_catalog.hpp"

namespace tailrace::admin {
namespace {

using simulation::Fault;
using simulation::Fleet;
using simulation::shard_id;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

/// A simulated fleet on four shards at the default settings, and an operator who looks at it.
class Status : public testing::Test {
 protected:
  void start(const std::vector<std::string>& workers) {
    for (const std::string& id : workers) fleet.start(id);
    fleet.produce_everywhere();
    fleet.expect_rest_within(3min);
  }

  void stop(const std::string& worker) {
    fleet.find(worker)->request_stop();
    fleet.run_for(20s);
  }

  void every_second(const std::function<void()>& action) {
    action();
    fleet.cloud.world.after(1s, [this, action] { every_second(action); });
  }

  void flow() {
    every_second([this] { fleet.produce_everywhere(); });
  }

  void update(const std::string& key, std::string_view expression, std::string_view values) {
    fleet.cloud.dynamodb.call("UpdateItem", fmt::format(R"({{"TableName":"billing","Key":{{"leaseKey":{{"S":"{}"}}}},
        "UpdateExpression":"{}","ExpressionAttributeValues":{{{}}}}})",
                                                        key, expression, values));
  }

  static std::vector<std::string> lines_of(const FleetStatus& status) {
    std::vector<std::string> lines;
    lines.reserve(status.problems.size());
    for (const Problem& problem : status.problems)
      lines.push_back(fmt::format("{} {}", name_of(problem.kind), problem.text()));
    return lines;
  }

  /// Those that have been measured, by lease key.
  static std::map<std::string, Lag> lags_of(const FleetStatus& status) {
    std::map<std::string, Lag> lags;
    for (const ShardStatus& shard : status.shards) {
      if (shard.lag) lags[shard.lease_key] = *shard.lag;
    }
    return lags;
  }

  FleetStatus conclude() {
    return process.run(StatusReader(tables, *catalog, fleet.settings, {}).read_until_decided());
  }
  std::vector<std::string> problems() { return lines_of(conclude()); }

  /// Every problem that a live view shows in this time.
  std::set<std::string> watch_for(Duration duration) {
    std::set<std::string> seen;
    for (const Duration end = fleet.cloud.world.now() + duration; fleet.cloud.world.now() < end;) {
      const std::vector<std::string> lines = lines_of(process.run(watcher.next()));
      seen.insert(lines.begin(), lines.end());
    }
    return seen;
  }

  Fleet fleet{1, 4};
  simulation::Process process = fleet.cloud.process("operator");
  aws::Access access{.region = "us-east-1", .credentials = [] { return aws::Credentials{"key", "secret"}; }};
  aws::Client dynamodb{process, access, aws::dynamodb};
  std::unique_ptr<source::Catalog> catalog = source::make_aws_catalog(process, {access});
  fleet::Tables tables{dynamodb, Fleet::table_name, fleet.settings};
  StatusReader watcher{tables, *catalog, fleet.settings, {}};
};

TEST_F(Status, AnIdleFleetHasNoLagAndNoProblem) {
  start({"a", "b"});
  fleet.run_for(20min);
  const FleetStatus status = conclude();
  EXPECT_THAT(lines_of(status), IsEmpty());
  ASSERT_EQ(lags_of(status).size(), 4);
  for (const auto& [key, lag] : lags_of(status)) EXPECT_TRUE(lag.exact && lag.behind == 0s) << key;
  EXPECT_THAT(watch_for(10min), IsEmpty());
}

TEST_F(Status, ReshardingAndDeploymentsAreNoProblem) {
  start({"a", "b"});
  flow();
  EXPECT_THAT(problems(), IsEmpty());
  const std::vector<std::function<void()>> events{[&] { fleet.stream.split(0, fleet.cloud.world.wall_time()); },
                                                  [&] { fleet.stream.merge(2, 3, fleet.cloud.world.wall_time()); },
                                                  [&] { fleet.start("c"); },
                                                  [&] { fleet.find(fleet.leader())->request_stop(); }};
  for (const auto& event : events) {
    event();
    EXPECT_THAT(watch_for(90s), IsEmpty());
    EXPECT_THAT(problems(), IsEmpty());
  }
}

TEST_F(Status, ItTakesLittleOfTheReadQuotaAndNeverWrites) {
  start({"a"});
  flow();
  std::map<std::string, size_t> calls;
  fleet.on_call = [&](const simulation::Call& call) {
    if (call.caller == "operator") ++calls[std::string(call.operation)];
  };
  watch_for(100s);
  // Of the 2,000 reads that the four shards allow.
  EXPECT_THAT(calls["GetRecords"], AllOf(testing::Ge(30), testing::Le(44)));
  EXPECT_EQ(fleet.cloud.dynamodb.usage["operator"].write_units, 0);
}

TEST_F(Status, LagIsTheAgeOfTheOldestUnreadRecord) {
  start({"a"});
  stop("a");
  fleet.run_for(10min);
  fleet.ledger.produce(1, 3, 10);
  fleet.run_for(100s);
  fleet.ledger.produce(1, 1, 10);
  const FleetStatus status = conclude();
  EXPECT_NEAR(to_seconds(lags_of(status).at(shard_id(1)).behind), 100, 1);
  EXPECT_EQ(lags_of(status).at(shard_id(0)).behind, 0s);
  std::vector<ShardStatus> shards = status.shards;
  sort_worst_first(shards);
  EXPECT_EQ(shards.front().lease_key, shard_id(1));
}

TEST_F(Status, AStoppedFleetHasNoLeaderAndUnownedLeases) {
  start({"a"});
  stop("a");
  EXPECT_THAT(problems(), ElementsAre(StartsWith("no_leader there is no leader"),
                                      AllOf(StartsWith("unowned_lease " + shard_id(0)), HasSubstr(shard_id(3)))));
}

TEST_F(Status, ACrashedFleetIsSilent) {
  start({"a"});
  fleet.crash("a");
  EXPECT_THAT(problems(), ElementsAre(AllOf(StartsWith("no_leader"), HasSubstr("a has stopped renewing its lock")),
                                      AllOf(StartsWith("silent_lease"), HasSubstr("the holder, a, is silent"))));
}

TEST_F(Status, ALeaseBeyondTheLimitIsUnowned) {
  fleet.settings.max_leases_per_worker = 3;
  fleet.start("a");
  fleet.run_for(1min);
  EXPECT_THAT(problems(), ElementsAre(AllOf(StartsWith("unowned_lease"), HasSubstr("maxLeasesForWorker"))));
}

TEST_F(Status, AShardThatStopsUnderARenewedLeaseIsStalled) {
  start({"a"});
  fleet.habits.blocked = true;
  fleet.ledger.produce(2, 1, 10);
  EXPECT_THAT(watch_for(4min), IsEmpty());
  fleet.run_for(2min);
  EXPECT_THAT(problems(), ElementsAre(AllOf(StartsWith("stalled " + shard_id(2) + ":"), HasSubstr("a renews"))));
  fleet.habits.blocked = false;
  fleet.run_for(10s);
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Status, AChildNamesTheParentThatItWaitsFor) {
  start({"a"});
  fleet.habits.blocked = true;
  fleet.ledger.produce(1, 1, 10);
  fleet.stream.split(1, fleet.cloud.world.wall_time());
  EXPECT_THAT(problems(), ElementsAre(StartsWith(fmt::format("waiting_child {}, {}: waiting for the parent {}",
                                                             shard_id(4), shard_id(5), shard_id(1)))));
}

TEST_F(Status, AMergeThatWaitsForOneParentIsNoHole) {
  start({"a"});
  fleet.habits.blocked = true;
  fleet.ledger.produce(1, 1, 10);
  fleet.stream.merge(0, 1, fleet.cloud.world.wall_time());
  fleet.run_for(1min);
  EXPECT_THAT(problems(), ElementsAre(StartsWith("waiting_child " + shard_id(4))));
}

TEST_F(Status, AHolderThatRenewsButNeverLetsGoIsAStuckHandoff) {
  start({"a"});
  stop("a");
  update(shard_id(0), "SET leaseOwner = :to, checkpointOwner = :from", R"(":to":{"S":"c"},":from":{"S":"b"})");
  every_second([this] { update(shard_id(0), "ADD leaseCounter :one", R"(":one":{"N":"1"})"); });
  EXPECT_THAT(problems(), Contains(StartsWith("stuck_handoff " + shard_id(0) + ": the handoff from b to c")));
}

TEST_F(Status, AMissingLeaseIsAHole) {
  start({"a"});
  stop("a");
  fleet.delete_lease(2);
  EXPECT_THAT(problems(), Contains(StartsWith("hole " + shard_id(2) + ":")));
}

TEST_F(Status, UnreadRecordsNearTheEndOfRetentionExpireAndThenAgeOut) {
  start({"a"});
  stop("a");
  fleet.ledger.produce(3, 1, 10);
  fleet.run_for(17h);
  EXPECT_THAT(problems(), Contains(StartsWith("expiring")).Times(0));
  fleet.run_for(4h + 30min);
  EXPECT_THAT(watch_for(1s), Contains(AllOf(StartsWith("expiring " + shard_id(3)), HasSubstr("within 3 h"))));
  fleet.run_for(3h);
  EXPECT_THAT(watch_for(1s), Contains(StartsWith("aged_out " + shard_id(3))));
}

TEST_F(Status, AnUnfinishedShardThatHasExpiredHasAgedOut) {
  start({"a"});
  stop("a");
  fleet.stream.split(0, fleet.cloud.world.wall_time());
  fleet.run_for(25h);
  EXPECT_THAT(problems(), Contains(StartsWith("aged_out " + shard_id(0) + ": no longer in stream 'orders'")));
}

TEST_F(Status, AShardNearItsWriteLimitIsHot) {
  start({"a"});
  every_second([this] {
    fleet.ledger.produce(1, 1, 900'000);
    fleet.ledger.produce(2, 1, 500'000);
  });
  fleet.run_for(30s);
  EXPECT_THAT(problems(), ElementsAre(StartsWith("hot_shard " + shard_id(1) + ":")));
}

TEST_F(Status, ADamagedItemIsNamed) {
  start({"a"});
  update("stray", "SET note = :text", R"(":text":{"S":"by hand"})");
  EXPECT_THAT(problems(), ElementsAre(AllOf(StartsWith("malformed_item"), HasSubstr("'stray'"))));
}

TEST_F(Status, ThrottlingIsAProblemOnlyIfItLasts) {
  start({"a"});
  fleet.troubles = {{.fault = Fault::throttled, .worker = "operator", .matching = "GetRecords", .times = 20}};
  const FleetStatus status = conclude();
  EXPECT_THAT(lines_of(status), IsEmpty());
  EXPECT_EQ(lags_of(status).size(), 4);
  fleet.troubles = {{Fault::throttled, "operator", "GetRecords"}};
  EXPECT_THAT(problems(), ElementsAre(AllOf(StartsWith("unmeasured " + shard_id(0)), HasSubstr("throttles"))));
}

TEST_F(Status, AStallThatThrottlingHidAtFirstIsWaitedFor) {
  start({"a"});
  fleet.habits.blocked = true;
  fleet.ledger.produce(2, 1, 10);
  fleet.run_for(6min);
  fleet.troubles = {{.fault = Fault::throttled, .worker = "operator", .matching = "GetRecords", .times = 20}};
  EXPECT_THAT(problems(), ElementsAre(StartsWith("stalled " + shard_id(2) + ":")));
}

TEST_F(Status, ALiveViewDoesNotGoOnShowingALagThatItCanNoLongerMeasure) {
  start({"a"});
  EXPECT_THAT(watch_for(20s), IsEmpty());
  fleet.troubles = {{Fault::throttled, "operator", "GetRecords"}};
  EXPECT_THAT(watch_for(1min), Contains(StartsWith("unmeasured")));
  EXPECT_THAT(lags_of(process.run(watcher.next())), IsEmpty());
}

TEST_F(Status, ADeniedReadIsAProblem) {
  start({"a"});
  fleet.troubles = {{Fault::denied, "operator", "GetRecords"}};
  EXPECT_THAT(problems(), ElementsAre(AllOf(StartsWith("unreadable"), HasSubstr("kinesis:GetRecords"))));
}

}  // namespace
}  // namespace tailrace::admin
