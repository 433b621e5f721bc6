#include "advisor/report/time_axis.hpp"

#include <ranges>
#include <set>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/time.hpp"
#include "tailrace/text.hpp"

namespace tailrace::keys {
namespace {

std::vector<std::string> labels_of(const TimeAxis& axis) {
  return axis.ticks | std::views::transform(&TimeAxis::Tick::label) | std::ranges::to<std::vector>();
}

TEST(TimeAxis, HasRoundTimesWithOnlyWhatDiffers) {
  using Labels = std::vector<std::string>;
  const Time start = parse_time("2026-03-01T12:00:17.123Z");
  EXPECT_EQ(labels_of(time_axis(start, start + 300ms)),
            (Labels{"17.150 s", "17.200 s", "17.250 s", "17.300 s", "17.350 s", "17.400 s"}));
  EXPECT_EQ(labels_of(time_axis(start, start + 41s)), (Labels{"12:00:20", "12:00:30", "12:00:40", "12:00:50"}));
  EXPECT_EQ(labels_of(time_axis(start, start + 5h)), (Labels{"13:00", "14:00", "15:00", "16:00", "17:00"}));
  EXPECT_EQ(labels_of(time_axis(start, start + 48h)), (Labels{"2 Mar", "12:00", "3 Mar", "12:00"}));
  EXPECT_EQ(time_axis(start, start + 5h).caption, "2026-03-01 12:00:17 to 17:00:17 UTC");
  EXPECT_EQ(time_axis(start, start + 24h).caption, "2026-03-01 12:00:17 to 2026-03-02 12:00:17 UTC");
  EXPECT_EQ(time_axis(start, start).caption, "2026-03-01 12:00:17 UTC");
}

RC_GTEST_PROP(TimeAxis, HasFewTicksInOrderForAnySpan, ()) {
  const Time start(std::chrono::microseconds(*rc::gen::inRange<int64_t>(-(int64_t{1} << 52), int64_t{1} << 52)));
  const std::chrono::microseconds span(int64_t{10'000} << *rc::gen::inRange(0, 40));
  const TimeAxis axis = time_axis(start, start + span);
  RC_ASSERT(axis.ticks.size() >= 2U && axis.ticks.size() <= 8U);
  RC_ASSERT(axis.ticks.front().position >= 0 && axis.ticks.back().position <= 1);
  for (const auto& [left, right] : axis.ticks | std::views::pairwise) {
    RC_ASSERT(right.position - left.position > 1.0 / 8);
    RC_ASSERT(left.label != right.label);
  }
}

}  // namespace
}  // namespace tailrace::keys
