#include "simulation/fleet/fleet.hpp"

#include <filesystem>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/environment.hpp"
#include "simulation/fleet/chaos.hpp"
#include "simulation/fleet/scenario.hpp"

namespace tailrace::simulation {
namespace {

constexpr auto time_under_faults = 90s;
constexpr uint64_t seeds_per_test = 10;

using Seeds = testing::TestWithParam<uint64_t>;

TEST_P(Seeds, KeepEveryGuarantee) {
  for (uint64_t seed = GetParam(); seed < GetParam() + seeds_per_test; ++seed) {
    EXPECT_EQ(run_seed(seed, time_under_faults).failure, "")
        << fmt::format("make replay SEED={} FAULT_SECONDS={}", seed, time_under_faults.count());
  }
}

INSTANTIATE_TEST_SUITE_P(From, Seeds, testing::Range<uint64_t>(1, 101, seeds_per_test),
                         testing::PrintToStringParamName());

using SeedsWithAnOperator = testing::TestWithParam<uint64_t>;

TEST_P(SeedsWithAnOperator, SkipPauseAndResetALiveFleet) {
  constexpr auto time_for_orders = 3min;
  Operator::Counts total;
  for (uint64_t seed = GetParam(); seed < GetParam() + (3 * seeds_per_test); seed += 3) {
    const Verdict verdict = run_seed(seed, time_for_orders);
    EXPECT_EQ(verdict.failure, "") << fmt::format("make replay SEED={} FAULT_SECONDS=180", seed);
    total.skips += verdict.orders.skips;
    total.pauses += verdict.orders.pauses;
    total.resets += verdict.orders.resets;
  }
  EXPECT_GT(total.skips, 0);
  EXPECT_GT(total.pauses, 0);
  EXPECT_GT(total.resets, 0);
}

INSTANTIATE_TEST_SUITE_P(From, SeedsWithAnOperator, testing::Values(300, 330, 360), testing::PrintToStringParamName());

TEST(Seed, ReplaysExactly) {
  const auto story = [](uint64_t seed) {
    std::string text;
    const Verdict verdict = run_seed(
        seed, time_under_faults,
        [&](const std::string& subject, const std::string& event) { text += fmt::format("{}: {}\n", subject, event); });
    return std::pair(text, verdict.fingerprint);
  };
  const auto first = story(1);
  EXPECT_NE(story(2), first);
  EXPECT_EQ(story(1), first);
  EXPECT_EQ(run_seed(1, time_under_faults).fingerprint, first.second) << "telling the story must not change it";
}

TEST(LargeFleet, StartsAllAtOnceDespiteTheQuotaOnDescriptions) {
  constexpr size_t workers = 100;
  Fleet fleet(1, 2);
  for (size_t worker = 0; worker < workers; ++worker) fleet.start(fmt::format("w{}", worker));
  fleet.run_for(20s);
  EXPECT_GT(fleet.cloud.kinesis.throttled, 0);
  EXPECT_EQ(fleet.running().size(), workers);
}

std::vector<std::string> scenario_names() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(SCENARIO_FOLDER)) names.push_back(file.path().stem());
  return names;
}

using Scenario = testing::TestWithParam<std::string>;

TEST_P(Scenario, GoesAsWritten) {
  const std::string path = fmt::format("{}/{}.txt", SCENARIO_FOLDER, GetParam());
  const std::string written = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  const std::string played = play_scenario(written);
  if (environment_variable("TAILRACE_REWRITE_SCENARIOS")) std::ofstream(path) << played;
  EXPECT_EQ(played, written);
}

INSTANTIATE_TEST_SUITE_P(Files, Scenario, testing::ValuesIn(scenario_names()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace tailrace::simulation
