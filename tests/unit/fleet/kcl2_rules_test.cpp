#include <fmt/format.h>
#include <gtest/gtest.h>

#include "fleet/kcl2/rules.hpp"

namespace tailrace::fleet {
namespace {

TEST(ShuffleLeader, IsTheOneThatJavaPicks) {
  std::vector<std::string> owners{""};
  for (const int winner : {0, 0, 2, 3, 4, 2, 2, 2, 3, 8, 6, 9}) {
    owners.insert(owners.begin(), 2, fmt::format("w{:02}", owners.size() / 2));
    EXPECT_EQ(shuffle_leader(owners), fmt::format("w{:02}", winner));
  }
  EXPECT_EQ(shuffle_leader({"\uFF21", "\U0001F600"}), "\U0001F600");
}

TEST(PlanTakes, FollowsTheRulesOf2x) {
  // One letter a lease: its owner, or '-' for none. Capitals have been silent for the time given.
  const auto takes = [](std::string_view owners, bool may_steal = true, Duration silence = 11s) {
    std::vector<TakeView> leases;
    for (const char owner : owners)
      leases.push_back({"key", owner == '-' ? "" : std::string(1, owner), std::isupper(owner) != 0 ? silence : 0s});
    return plan_takes(leases, "m", may_steal, {}).size();
  };
  EXPECT_EQ(takes("----"), 4);
  EXPECT_EQ(takes("a---"), 2);
  EXPECT_EQ(takes("aBBB"), 2);
  EXPECT_EQ(takes("aBBB", true, 31s), 3);
  EXPECT_EQ(takes("aaaa"), 1);
  EXPECT_EQ(takes("aaaa", false), 0);
  EXPECT_EQ(takes("aam"), 0);
  EXPECT_EQ(takes("aabb"), 1);
}

TEST(PlanTakes, GivesTheReasonForEach) {
  const auto takes = [](const std::vector<TakeView>& leases) { return plan_takes(leases, "m", true, {}); };
  EXPECT_EQ(takes({{"s0", "", 0s}, {"s1", "a", 11s}}),
            (std::vector<Move>{{"s0", "", "m", MoveReason::unowned}, {"s1", "a", "m", MoveReason::expired}}));
  EXPECT_EQ(takes({{"s0", "a", 0s}, {"s1", "a", 10s}}), (std::vector<Move>{{"s0", "a", "m", MoveReason::balance}}));
}

}  // namespace
}  // namespace tailrace::fleet
