#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "fleet/leadership/fleet_observer.hpp"
#include "fleet/lineage/lineage.hpp"

namespace tailrace::fleet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

/// Worker `w0` holds leases with the first list of throughputs, and so on.
FleetView fleet_of(const std::vector<std::vector<double>>& throughputs) {
  FleetView fleet;
  for (const std::vector<double>& held : throughputs) {
    const std::string id = fmt::format("w{}", fleet.candidates.size());
    fleet.candidates.push_back({id});
    for (const double kibps : held)
      fleet.leases.push_back({.key = fmt::format("s{}", fleet.leases.size()), .worker = id, .kibps = kibps});
  }
  return fleet;
}

size_t carry_out(FleetView& fleet, const Settings& settings) {
  const std::vector<Move> moves = plan_moves(fleet, settings);
  for (const Move& move : moves) {
    LeaseView& lease = *std::ranges::find(fleet.leases, move.key, &LeaseView::key);
    lease.worker = move.to;
    lease.free.reset();
  }
  return moves.size();
}

TEST(Assignment, MovesOnlyWhatIsWorthMoving) {
  struct Case {
    const char* name;
    std::vector<std::vector<double>> throughputs;
    size_t moves;
  };
  const std::vector<Case> cases = {
      {"idle and as even as can be", {{0, 0}, {0}}, 0},
      {"idle with an empty worker", {{0, 0}, {0, 0}, {}}, 1},
      {"a newcomer", {{0, 0, 0, 0}, {}}, 2},
      {"noise under the floor", {{40, 45}, {1, 2}}, 0},
      {"two busy shards together", {{900, 900}, {10, 10}}, 1},
      {"a hot shard keeps a small neighbour", {{2000, 0}, {900, 900}}, 0},
  };
  for (const auto& each : cases)
    EXPECT_THAT(plan_moves(fleet_of(each.throughputs), {}), SizeIs(each.moves)) << each.name;
}

TEST(Assignment, ByCountIgnoresThroughput) {
  Settings settings;
  settings.set("leaseAssignmentStrategy", "lease_count_based");
  EXPECT_THAT(plan_moves(fleet_of({{900, 900}, {10, 10}}), settings), IsEmpty());
}

TEST(Assignment, LeavesFreeWhatTheCapOrAParentHoldsBack) {
  FleetView fleet = fleet_of({{0}});
  fleet.leases.push_back({.key = "child", .free = MoveReason::unowned, .waits_for_parent = true});
  fleet.leases.push_back({.key = "first", .free = MoveReason::unowned});
  fleet.leases.push_back({.key = "second", .free = MoveReason::unowned});
  Settings settings;
  settings.set("maxLeasesForWorker", "2");
  EXPECT_THAT(plan_moves(fleet, settings), ElementsAre(Move{"first", "", "w0", MoveReason::unowned}));
}

TEST(Assignment, RelievesAHotWorkerAndDoesNotHandTheLeaseBack) {
  FleetView fleet = fleet_of({{0, 0, 0, 0}, {0, 0, 0, 0}});
  fleet.candidates[0].cpu = {90, 90, 90};
  fleet.candidates[1].cpu = {10, 10, 10};
  EXPECT_THAT(plan_moves(fleet, {}), IsEmpty());
  fleet.cpu_is_current = true;
  EXPECT_THAT(plan_moves(fleet, {}), ElementsAre(Move{"s0", "w0", "w1", MoveReason::cpu}));
  carry_out(fleet, {});
  fleet.candidates[0] = {.id = "w0", .cpu = {45, 45, 45}, .shed_lease_for_cpu = true};
  EXPECT_THAT(plan_moves(fleet, {}), IsEmpty());
}

RC_GTEST_PROP(Assignment, SettlesAndThenIgnoresNoise, ()) {
  const auto kibps = rc::gen::map(rc::gen::inRange(0, 2000), [](int whole) { return static_cast<double>(whole); });
  FleetView fleet =
      fleet_of(*rc::gen::resize(12, rc::gen::container<std::vector<std::vector<double>>>(
                                        rc::gen::container<std::vector<double>>(rc::gen::resize(100, kibps)))));
  int rounds = 0;
  while (carry_out(fleet, {}) > 0) RC_ASSERT(++rounds < 10);

  std::map<std::string, int> moved;
  const std::vector<LeaseView> steady = fleet.leases;
  for (int round = 0; round < 20; ++round) {
    for (size_t index = 0; index < steady.size(); ++index)
      fleet.leases[index].kibps = steady[index].kibps * *rc::gen::inRange(99, 102) / 100;
    for (const Move& move : plan_moves(fleet, {})) RC_ASSERT(++moved[move.key] <= 2);
    carry_out(fleet, {});
  }
}

class Observer : public testing::Test {
 protected:
  FleetView at(Duration time) { return observer.observe(table, Instant(time), from_epoch_millis(to_millis(time))); }

  Settings settings;
  FleetObserver observer{settings};
  TableContents table{.leases = {{.key = "s", .owner = "w", .tenure = "t"}}, .workers = {{.id = "w", .native = true}}};
};

TEST_F(Observer, ALeaseExpiresJustAfterTheFailoverTimeAndItsHolderMustReportAgain) {
  at(0s);
  EXPECT_EQ(at(10s).leases[0].free, std::nullopt);
  const FleetView expired = at(10s + 1ms);
  EXPECT_EQ(expired.leases[0].free, MoveReason::expired);
  EXPECT_THAT(expired.candidates, IsEmpty());
  table.leases.clear();
  EXPECT_THAT(at(11s).candidates, IsEmpty());
  table.workers[0].time = 12;
  EXPECT_THAT(at(12s).candidates, SizeIs(1));
}

TEST_F(Observer, AJavaWorkerGetsTwiceAsLongUntilItsFirstRenewal) {
  table.workers[0].native = false;
  at(0s);
  EXPECT_EQ(at(20s).leases[0].free, std::nullopt);
  ++table.leases[0].counter;
  at(21s);
  EXPECT_EQ(at(32s).leases[0].free, MoveReason::expired);
}

TEST_F(Observer, ALeaseGivenToAWorkerThatHasLeftIsFreeAtOnce) {
  table.leases[0].tenure.clear();
  EXPECT_EQ(at(0s).leases[0].free, std::nullopt);
  table.workers.clear();
  EXPECT_EQ(at(1s).leases[0].free, MoveReason::holder_left);
}

TEST_F(Observer, AHandoffIsForcedOnlyAfterItsTimeLimitAndTheFailoverTime) {
  table.leases[0] = {.key = "s", .owner = "next", .checkpoint_owner = "w", .tenure = "t"};
  for (int second = 0; second <= 40; ++second, ++table.leases[0].counter)
    EXPECT_EQ(at(second * 1s).leases[0].free, std::nullopt);
  EXPECT_EQ(at(41s).leases[0].free, MoveReason::handoff_overdue);
}

TEST_F(Observer, TheOldLeadersLeaseExpiresByThatLeadersOwnClock) {
  // The heartbeat was first seen at 100 s, and the new leader's first scan is at 107 s.
  const LockSighting expired{LeaderLock{.owner = "w", .sent_at = SendTime{"clock", 50'000}}, Instant(100s)};
  struct Case {
    const char* name;
    std::optional<SendTime> sent_at;
    Duration expiry;
  };
  const std::vector<Case> cases = {
      {"renewed before the heartbeat", SendTime{"clock", 48'000}, 108s + 1ms},
      {"renewed after it", SendTime{"clock", 53'000}, 113s + 1ms},
      {"seen sooner than the clock proves", SendTime{"clock", 59'000}, 117s},
      {"by another process's clock", SendTime{"other", 48'000}, 117s},
      {"without a time", std::nullopt, 117s},
  };
  for (const Case& each : cases) {
    table.leases[0].sent_at = each.sent_at;
    FleetObserver successor(settings, expired);
    const auto free_at = [&](Duration time) { return successor.observe(table, Instant(time), {}).leases[0].free; };
    EXPECT_EQ(free_at(107s), std::nullopt) << each.name;
    EXPECT_EQ(free_at(each.expiry), std::nullopt) << each.name;
    EXPECT_EQ(free_at(each.expiry + 1ms), MoveReason::expired) << each.name;
  }
}

TEST(SendTime, CountsOnlyBesideTheWriteThatStoredIt) {
  const auto read = [](int counter, std::string text) {
    return read_lease({{"leaseKey", "s"},
                       {"leaseCounter", counter},
                       {"checkpoint", "LATEST"},
                       {"tailraceSentAt", std::move(text)}})
        .sent_at;
  };
  EXPECT_EQ(read(7, "7 clock 1500"), (SendTime{"clock", 1500}));
  EXPECT_EQ(read(8, "7 clock 1500"), std::nullopt);
  for (const char* text : {"", "7 clock", "7 clock soon", "7 clock -1", "7 clock 9223372036854775807", "7 clock 1 2"})
    EXPECT_EQ(read(7, text), std::nullopt) << text;
}

TEST(Lineage, CreatesALeaseOnceItsParentsAreDoneWith) {
  // a splits into b and c, and c then merges with d into e.
  const std::vector<source::Shard> listing{{"a", {"expired"}}, {"b", {"a"}}, {"c", {"a"}}, {"d"}, {"e", {"c", "d"}}};
  const auto needed = [&](const std::map<std::string, std::string>& checkpoints) {
    TableContents table;
    for (const auto& [key, checkpoint] : checkpoints)
      table.leases.push_back({.key = key, .checkpoint = Position(checkpoint)});
    std::string ids;
    for (const source::Shard& shard : shards_needing_leases(listing, table)) ids += shard.id;
    return ids;
  };
  EXPECT_EQ(needed({}), "ad");
  EXPECT_EQ(needed({{"a", "5"}, {"d", "SHARD_END"}}), "");
  EXPECT_EQ(needed({{"a", "SHARD_END"}, {"d", "SHARD_END"}}), "bc");
  EXPECT_EQ(needed({{"b", "5"}, {"c", "SHARD_END"}, {"d", "SHARD_END"}}), "e");
  EXPECT_EQ(needed({{"b", "5"}, {"c", "SHARD_END"}}), "d");
  EXPECT_EQ(needed({{"b", "LATEST"}, {"e", "LATEST"}}), "");
  EXPECT_EQ(needed({{"e", "5"}}), "b");
}

TEST(Lineage, AListingThatLacksAStartedShardDoesNotReviveItsAncestors) {
  const std::vector<source::Shard> listing{{"a"}, {"b", {"a"}}, {"z"}};
  TableContents table;
  table.leases = {{.key = "c", .checkpoint = Position("5"), .parents = {"b"}}, {.key = "z"}};
  EXPECT_THAT(shards_needing_leases(listing, table), IsEmpty());
}

TEST(Lineage, AChildGetsItsLeaseEarlyOnlyForAJavaHolderOfManyStreams) {
  const auto early = [](const std::string& stream_id, const std::string& tenure) {
    TableContents table;
    table.leases = {{.key = lease_key(stream_id, "a"), .owner = "w", .tenure = tenure}};
    return children_that_java_waits_for(with_lease_keys(stream_id, {{"a"}, {"b", {"a"}}, {"c", {"b"}}}), table);
  };
  EXPECT_THAT(early("1:s:1", ""), ElementsAre(testing::Field(&source::Shard::id, "1:s:1:b")));
  EXPECT_THAT(early("1:s:1", "v2-1@w"), IsEmpty());
  EXPECT_THAT(early("", ""), IsEmpty());
}

TEST(Lineage, AFinishedLeaseGoesAfterItsParentAndOnceEveryChildHasACheckpoint) {
  const Lease finished{.key = "s", .checkpoint = Position::shard_end(), .parents = {"p"}, .children = {"a", "b"}};
  const Lease a{.key = "a", .checkpoint = Position("1")};
  const Lease b{.key = "b", .checkpoint = Position::shard_end()};
  EXPECT_TRUE(can_delete(finished, std::vector{a, b}));
  EXPECT_FALSE(can_delete(finished, std::vector{a}));
  EXPECT_FALSE(can_delete(finished, std::vector{a, Lease{.key = "b"}}));
  EXPECT_FALSE(can_delete(finished, std::vector{a, b, Lease{.key = "p"}}));
}

TEST(EndedWhileOpen, AListedChildProvesTheEnd) {
  TableContents table;
  table.leases = {{.key = "a", .checkpoint = Position::shard_end()}, {.key = "b", .checkpoint = Position::shard_end()}};
  const std::vector<source::Shard> listing{{"a"}, {"b"}, {"c", {"a"}}};
  EXPECT_EQ(ended_while_open(listing, table), std::set<std::string>{"b"});
}

}  // namespace
}  // namespace tailrace::fleet
