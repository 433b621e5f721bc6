// What a fleet costs once nothing happens, and how soon it recovers from there.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "simulation/fleet/fleet.hpp"

namespace tailrace::simulation {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;
using testing::Not;

constexpr uint64_t phases = 40;

/// The seed chooses when each worker starts, and so how their reads and writes fall against each other.
struct QuietFleet : Fleet {
  QuietFleet(uint64_t seed, size_t shards, int workers) : Fleet(seed, shards), random(cloud.world.random().fork()) {
    log = [this](const std::string&, const std::string& line) { lines.push_back(line); };
    for (int number = 0; number < workers; ++number, run_for(random.between(1s, 4s))) start(fmt::format("w{}", number));
    expect_rest_within(1min);
    run_for(random.between(40s, 50s));
  }

  bool is_quiet() const { return cloud.dynamodb.find(table_name, "Leader")->find("tailraceQuiet") != nullptr; }

  bool is_read(size_t shard) const {
    return std::ranges::any_of(running(), [&](const std::string& id) { return find(id)->reading.contains(shard); });
  }

  /// The longest that any shard has no reader within that time.
  Duration longest_gap(Duration time) {
    constexpr Duration step = 20ms;
    std::vector<Duration> gaps(stream.shards.size());
    Duration longest{};
    for (; time > Duration::zero(); time -= step) {
      run_for(step);
      for (size_t shard = 0; shard < gaps.size(); ++shard) {
        gaps[shard] = is_read(shard) ? Duration::zero() : gaps[shard] + step;
        longest = std::max(longest, gaps[shard]);
      }
    }
    return longest;
  }

  std::map<std::string, int> calls_in(Duration time, bool with_traffic = false) {
    std::map<std::string, int> calls;
    on_call = [&](const Call& call) {
      if (call.service != "DynamoDB") return;
      const std::string& body = call.request.body;
      const char* item = body.contains(R"("Leader")") ? " lock" : body.contains("#lut") ? " report" : "";
      ++calls[fmt::format("{}{}{}", call.operation, item, body.contains(R"("ConsistentRead":true)") ? ", strong" : "")];
    };
    for (; time > Duration::zero(); time -= 1s, run_for(1s)) {
      if (with_traffic) produce_everywhere();
    }
    on_call = nullptr;
    return calls;
  }

  Random random;
  std::vector<std::string> lines;
};

auto about(int count, int margin) { return AllOf(Ge(count - margin), Le(count + margin)); }

/// In seconds and in order, the longest gap of each of many quiet fleets after the event.
std::vector<double> gaps_after(int workers, const std::function<void(QuietFleet&)>& event) {
  std::vector<double> gaps;
  for (uint64_t seed = 1; seed <= phases; ++seed) {
    QuietFleet fleet(seed, 6, workers);
    EXPECT_TRUE(fleet.is_quiet());
    event(fleet);
    gaps.push_back(to_seconds(fleet.longest_gap(25s)));
    fleet.produce_everywhere();
    fleet.expect_rest_within(30s);
  }
  std::ranges::sort(gaps);
  return gaps;
}

TEST(QuietFleet, MakesFewCallsBeyondItsRenewals) {
  QuietFleet fleet(1, 32, 4);
  EXPECT_THAT(fleet.calls_in(10min),
              testing::UnorderedElementsAre(
                  testing::Pair("UpdateItem", about(5417, 32)),  // Each lease, every 3.54 s.
                  testing::Pair("UpdateItem lock", about(129, 1)), testing::Pair("UpdateItem report", about(80, 4)),
                  testing::Pair("GetItem lock", about(900, 3)), testing::Pair("Scan", about(300, 1)),
                  testing::Pair("Query", about(80, 4)), testing::Pair("DescribeTable", Le(80))));
}

TEST(QuietFleet, StaysQuietUnderTrafficAndStaleReadsButRenewsAsOftenAsJava) {
  QuietFleet fleet(1, 8, 4);
  fleet.cloud.dynamodb.read_lag = 1s;
  fleet.calls_in(1min, /*with_traffic=*/true);
  std::map<std::string, int> calls = fleet.calls_in(5min, /*with_traffic=*/true);
  EXPECT_THAT(calls["UpdateItem"], about(725, 8));  // Every 3.31 s.
  EXPECT_EQ(calls["Scan, strong"], 0);
}

TEST(QuietFleet, IsNotQuietUnderALeaderThatOnlyKeptTheAttribute) {
  QuietFleet fleet(1, 2, 1);
  fleet.cloud.dynamodb.call("UpdateItem", R"({"TableName":"billing","Key":{"leaseKey":{"S":"Leader"}},
      "UpdateExpression":"SET ownerName = :owner, leaseDuration = :duration, recordVersionNumber = :version",
      "ExpressionAttributeValues":{":owner":{"S":"java"},":duration":{"S":"120000"},":version":{"S":"1"}}})");
  fleet.run_for(2100ms);
  EXPECT_THAT(fleet.lines, Contains("w0 no longer leads the fleet"));
  EXPECT_THAT(fleet.calls_in(30s)["Query"], about(30, 1));
}

TEST(QuietFleet, ReplacesACrashedLeaderInAboutTheFailoverTime) {
  const std::vector<double> gaps = gaps_after(3, [](QuietFleet& fleet) { fleet.crash(fleet.leader()); });
  EXPECT_LE(gaps[phases / 2], 11);
  EXPECT_LE(gaps.back(), 13);
}

TEST(QuietFleet, ReplacesACrashedWorker) {
  const std::vector<double> gaps = gaps_after(3, [](QuietFleet& fleet) { fleet.crash("w1"); });
  EXPECT_LE(gaps[phases / 2], 11);
  EXPECT_LE(gaps.back(), 13);
}

TEST(QuietFleet, ANewProcessTakesOverFromALoneWorkerThatCrashed) {
  const std::vector<double> gaps = gaps_after(1, [](QuietFleet& fleet) {
    fleet.crash("w0");
    fleet.start("next");
  });
  EXPECT_LE(gaps.back(), 15);
}

TEST(QuietFleet, HandsOverToANewcomerOnlyOnceThatIsLooking) {
  EXPECT_LE(gaps_after(2, [](QuietFleet& fleet) { fleet.start("new"); }).back(), 1.1);
}

TEST(QuietFleet, TakesOverFromALeaderThatStops) {
  EXPECT_LE(gaps_after(3, [](QuietFleet& fleet) { fleet.find(fleet.leader())->request_stop(); }).back(), 3);
}

TEST(QuietFleet, TakesOverFromAWorkerThatStops) {
  EXPECT_LE(gaps_after(3, [](QuietFleet& fleet) { fleet.find("w1")->request_stop(); }).back(), 4.1);
}

// Its renewals go on after its last heartbeat, and the new leader must count from the last of those.
TEST(QuietFleet, ALeaderThatIsCutOffStopsReadingBeforeItsLeasesAreTaken) {
  for (uint64_t seed = 1; seed <= phases; ++seed) {
    QuietFleet fleet(seed, 4, 2);
    fleet.troubles.push_back({.fault = Fault::request_lost, .worker = "w0", .matching = R"("Leader")"});
    fleet.calls_in(std::chrono::seconds(seed % 10), /*with_traffic=*/true);
    fleet.troubles.push_back({.fault = Fault::request_lost, .worker = "w0", .matching = "DynamoDB"});
    size_t taken = 0;
    fleet.on_change = [&](const FakeDynamoDb::Change& change) {
      const std::optional<size_t> shard = shard_number(change.after->text_of("leaseKey"));
      if (!shard || holder_of(*change.before) != "w0" || holder_of(*change.after) != "w1") return;
      ++taken;
      EXPECT_FALSE(fleet.find("w0")->reading.contains(*shard)) << "seed " << seed;
    };
    fleet.run_for(25s);
    EXPECT_EQ(taken, 2);
  }
}

TEST(QuietFleet, NeverHasTwoLeadersWhenTheHeartbeatThatShortensTheLockLosesItsReply) {
  for (uint64_t seed = 1; seed <= phases; ++seed) {
    QuietFleet fleet(seed, 2, 2);
    bool replaced = false;
    fleet.on_change = [&](const FakeDynamoDb::Change& change) {
      if (change.after == nullptr || change.after->text_of("ownerName") != "w1" || std::exchange(replaced, true))
        return;
      EXPECT_THAT(fleet.lines, Contains("w0 no longer leads the fleet")) << "seed " << seed;
    };
    const std::string version(fleet.cloud.dynamodb.find(Fleet::table_name, "Leader")->text_of("recordVersionNumber"));
    while (fleet.cloud.dynamodb.find(Fleet::table_name, "Leader")->text_of("recordVersionNumber") == version)
      fleet.run_for(50ms);
    fleet.troubles.push_back({.fault = Fault::reply_lost, .worker = "w0", .matching = R"("Leader")", .times = 1});
    fleet.troubles.push_back({.fault = Fault::unreachable, .worker = "w0", .matching = R"("Leader")"});
    fleet.start("new");
    fleet.troubles.push_back({.fault = Fault::unreachable, .worker = "new", .matching = R"("Leader")"});
    fleet.run_for(20s);
    EXPECT_TRUE(replaced);
  }
}

TEST(IdleLease, OutlastsAnOutageOfSixSecondsThatBeginsJustAsItsRenewalIsDue) {
  for (const Fault fault : {Fault::server_error, Fault::request_lost}) {
    for (uint64_t seed = 1; seed <= phases; ++seed) {
      QuietFleet fleet(seed, 1, 1);
      const Duration length = fault == Fault::server_error ? 6300ms : 6100ms;
      fleet.on_call = [&, begun = false](const Call& call) mutable {
        if (!call.request.body.contains("leaseCounter") || std::exchange(begun, true)) return;
        fleet.troubles.push_back({.fault = fault, .matching = "DynamoDB", .until = fleet.cloud.world.now() + length});
      };
      EXPECT_EQ(fleet.longest_gap(20s), Duration::zero()) << "seed " << seed;
      EXPECT_THAT(fleet.lines, Not(Contains(HasSubstr("lost the lease"))));
    }
  }
}

TEST(IdleLease, IsRenewedAtTheUsualTimeOnceItsHandlerHasRecords) {
  QuietFleet fleet(1, 1, 1);
  std::vector<Duration> renewals;
  fleet.on_call = [&](const Call& call) {
    if (call.request.body.contains("leaseCounter")) renewals.push_back(fleet.cloud.world.now());
  };
  while (renewals.size() < 2) fleet.run_for(10ms);
  fleet.habits.blocked = true;
  fleet.produce_everywhere();
  while (renewals.size() < 3) fleet.run_for(10ms);
  EXPECT_NEAR(to_seconds(renewals[1] - renewals[0]), 3.54, 0.01);
  EXPECT_NEAR(to_seconds(renewals[2] - renewals[1]), 3.31, 0.01);
}

}  // namespace
}  // namespace tailrace::simulation
