// Fleets on provisioned tables. The fake throttles reads, and here saves up little unused capacity.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "simulation/fleet/fleet.hpp"

namespace tailrace::simulation {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

struct ProvisionedFleet : Fleet {
  /// As KCL 2.x made it: 10 units, and no index.
  explicit ProvisionedFleet(size_t shards) : Fleet(1, shards) {
    log = [this](const std::string&, const std::string& line) { lines.push_back(line); };
    cloud.dynamodb.read_burst = 20s;
    create_bare_table();
    provision(10);
  }

  void provision(int units) {
    cloud.dynamodb.call("UpdateTable", fmt::format(R"({{"TableName":"billing","BillingMode":"PROVISIONED",
        "ProvisionedThroughput":{{"ReadCapacityUnits":{0},"WriteCapacityUnits":{0}}}}})",
                                                   units));
  }

  void start_workers(int count, Duration apart = 2s) {
    for (int number = 0; number < count; ++number, run_for(apart)) start(fmt::format("w{}", number));
  }

  double read_units_a_second(Duration over) {
    cloud.dynamodb.usage.clear();
    run_for(over);
    double units = 0;
    for (const auto& [caller, usage] : cloud.dynamodb.usage) units += usage.read_units;
    return units / to_seconds(over);
  }

  size_t calls_in(Duration duration, const std::string& operation) {
    const size_t before = cloud.network.sent(operation);
    run_for(duration);
    return cloud.network.sent(operation) - before;
  }

  std::vector<std::string> lines;
};

TEST(Provisioned, IsNotThrottledWhileItsIndexBuildsOrAfter) {
  ProvisionedFleet fleet(30);
  fleet.cloud.dynamodb.index_build_time = 10min;
  fleet.start_workers(6);
  fleet.expect_rest_within(4min);
  EXPECT_LE(fleet.read_units_a_second(4min), 5.5);
  fleet.run_for(10min);
  fleet.expect_rest_within(1min);
  EXPECT_EQ(fleet.cloud.dynamodb.throttled_reads, 0);
  EXPECT_THAT(fleet.lines, Contains(AllOf(HasSubstr("table 'billing' has 10 read units"),
                                          HasSubstr("index is not ready"), HasSubstr("a failover can take up to"))));
  EXPECT_THAT(fleet.lines, Not(Contains(HasSubstr("stopped renewing"))));
}

TEST(Provisioned, NoLeaseIsTakenFromALiveWorkerThatLooksLessOftenThanTheFailoverTime) {
  ProvisionedFleet fleet(24);
  fleet.provision(2);
  fleet.cloud.dynamodb.read_burst = 300s;
  fleet.cloud.dynamodb.index_build_time = 24h;
  fleet.start_workers(8, 10s);
  fleet.expect_rest_within(20min);
  EXPECT_LT(fleet.calls_in(10min, "Scan"), 9 * 60);
  EXPECT_THAT(fleet.lines, Not(Contains(HasSubstr("stopped renewing"))));
  EXPECT_THAT(fleet.lines, Not(Contains(HasSubstr("lost the lease"))));
  EXPECT_THAT(fleet.lines, Contains(HasSubstr("has 2 write units, but renewing its 24 leases takes 8")));

  fleet.crash(fleet.leader());
  fleet.produce_everywhere();
  fleet.expect_rest_within(10min);
  EXPECT_EQ(fleet.cloud.dynamodb.throttled_reads, 0);
}

TEST(Provisioned, ThirtyWorkersThatStartTogetherSettleWithinTheirShare) {
  ProvisionedFleet fleet(30);
  fleet.cloud.dynamodb.read_burst = 300s;
  fleet.start_workers(30, 0s);
  fleet.expect_rest_within(5min);
  fleet.run_for(2min);
  EXPECT_LE(fleet.read_units_a_second(10min), 11);  // Half of the table's, and half of the index's.
  EXPECT_EQ(fleet.cloud.dynamodb.throttled_reads, 0);
}

TEST(Provisioned, ThePaceFollowsTheCapacityAndTheBillingMode) {
  ProvisionedFleet fleet(30);
  fleet.start_workers(6);
  fleet.expect_rest_within(2min);
  EXPECT_LT(fleet.calls_in(1min, "Scan"), 45);

  fleet.provision(100);
  fleet.run_for(45s);
  EXPECT_GE(fleet.calls_in(1min, "Scan"), 59);
  EXPECT_THAT(fleet.lines, Contains(HasSubstr("usual pace again")));

  fleet.cloud.dynamodb.call("UpdateTable", R"({"TableName":"billing","BillingMode":"PAY_PER_REQUEST"})");
  fleet.run_for(45s);
  // Without limits, the fleet is quiet.
  EXPECT_THAT(fleet.calls_in(1min, "Scan"), AllOf(testing::Ge(29), testing::Le(31)));

  fleet.cloud.dynamodb.read_burst = 300s;
  fleet.provision(4);
  fleet.run_for(90s);
  EXPECT_LE(fleet.read_units_a_second(5min), 4.4);
  EXPECT_EQ(fleet.cloud.dynamodb.throttled_reads, 0);
}

TEST(Provisioned, WorkersThatTakeLeasesAs2xDoesLeaveRoomForJavasScans) {
  ProvisionedFleet fleet(30);
  fleet.provision(4);
  fleet.cloud.dynamodb.read_burst = 60s;
  fleet.settings.version_config = VersionConfig::phase_1;
  fleet.start_workers(8, 20s);
  fleet.run_for(5min);
  EXPECT_LE(fleet.read_units_a_second(5min), 2.2);
  EXPECT_EQ(fleet.cloud.dynamodb.throttled_reads, 0);

  const fleet::Capacity capacity{.reads = {.leases = 10}};
  fleet::Census census{.scan_units = {.leases = 10}, .our_workers = 4, .version = fleet::ClientVersion::init};
  const double alone = fleet::plan_pace(capacity, census, fleet.settings).stretch;
  census.java_workers = 20;  // They take 5 units a second.
  EXPECT_DOUBLE_EQ(fleet::plan_pace(capacity, census, fleet.settings).stretch, 2 * alone);
}

TEST(Provisioned, ASideTableSetsThePaceToo) {
  ProvisionedFleet fleet(6);
  fleet.provision(1000);
  fleet.cloud.dynamodb.read_burst = 60s;
  fleet.settings.create_three_tables = true;
  fleet.settings.coordinator_table.provisioned = true;
  fleet.settings.coordinator_table.read_units = 2;
  fleet.start_workers(6, 5s);
  fleet.run_for(10min);
  fleet.expect_rest_within(1min);
  EXPECT_EQ(fleet.cloud.dynamodb.throttled_reads, 0);
  EXPECT_THAT(fleet.lines, Contains(HasSubstr("table 'billing-CoordinatorState' has 2 read units")));
}

TEST(Provisioned, ReadsThatAreThrottledAllTheSameSlowTheFleetForAWhile) {
  ProvisionedFleet fleet(4);
  fleet.start_workers(2);
  fleet.expect_rest_within(1min);
  fleet.troubles.push_back(
      {.fault = Fault::throttled, .matching = "Scan", .chance = 0.3, .until = fleet.cloud.world.now() + 2min});
  fleet.run_for(2min);
  EXPECT_LT(fleet.calls_in(1min, "Scan"), 45);
  EXPECT_THAT(fleet.lines, Contains(HasSubstr("reads were throttled")));
  fleet.run_for(5min);
  EXPECT_GE(fleet.calls_in(1min, "Scan"), 59);
}

TEST(OwnerIndex, ARefusalIsLoggedOnceAndTheIndexIsAskedForAgain) {
  ProvisionedFleet fleet(2);
  fleet.cloud.dynamodb.update_refusal = "LimitExceededException";
  fleet.start("a");
  EXPECT_EQ(fleet.calls_in(3min, "Query"), 0);
  fleet.expect_rest_within(10s);
  EXPECT_THAT(fleet.lines,
              Contains(AllOf(HasSubstr("refused UpdateTable"), HasSubstr("Refused by the test"))).Times(1));
  fleet.cloud.dynamodb.update_refusal.clear();
  EXPECT_GT(fleet.calls_in(2min, "Query"), 0);
}

TEST(OwnerIndex, ARefusalThatHoldsUpTheUpgradeIsLogged) {
  ProvisionedFleet fleet(2);
  fleet.cloud.dynamodb.update_refusal = "ValidationException";
  fleet.settings.version_config = VersionConfig::compatible_with_2x;
  fleet.start("a");
  fleet.run_for(30s);
  EXPECT_THAT(fleet.lines, Contains(AllOf(HasSubstr("upgrade from KCL 2.x is held up"), HasSubstr("UpdateTable"))));
}

TEST(NewTables, WorkersThatStartTogetherWaitForAllThree) {
  Fleet fleet(1, 4);
  fleet.cloud.dynamodb.table_creation_time = 25s;
  fleet.settings.create_three_tables = true;
  for (const char* id : {"a", "b", "c", "d"}) fleet.start(id);
  fleet.run_for(3min);
  EXPECT_EQ(fleet.running().size(), 4);
  fleet.expect_rest_within(1min);
}

}  // namespace
}  // namespace tailrace::simulation
