#include "consumer/delivery/failure_tracker.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "source/page_builder.hpp"

namespace tailrace::consumer {
namespace {

using Indexes = std::set<size_t>;

/// Delivers one page as `deliver_page` does, to a handler that fails at any batch with a bad record.
struct Trial {
  Trial(size_t count, const SettingValues& values) : tracker(Settings(values), std::nullopt) {
    source::PageBuilder builder;
    for (size_t index = 0; index < count; ++index) builder.add({.sequence_number = std::to_string(index)});
    page = std::move(builder).finish();
  }

  /// Returns at the page's end, or once a record has been found that is tried for ever.
  void run() {
    using enum FailureTracker::Action;
    while (next < page.records.size()) {
      const std::span<const Record> rest = std::span(page.records).subspan(next);
      const auto [action, count] = tracker.next_step(rest, orders);
      if (action == deliver && bad.lower_bound(next) != bad.lower_bound(next + count)) {
        ++failures;
        tracker.note_failure(rest.first(count), "bad");
        if (tracker.needs_trial()) tracker.note_trial(fails_in_a_trial);
        if (tracker.failing_record({})) return;
        if (forgets_at_a_failure) next = 0;
        continue;
      }
      for (size_t index = next; index < next + count && action == deliver; ++index) delivered.insert(index);
      if (action == set_aside) {
        were_set_aside.push_back(next);
        tracker.note_set_aside(rest.front().position(), Position());
      }
      tracker.note_passed(rest[count - 1].position());
      next += count;
    }
  }

  bool has_delivered_all_others() const {
    return delivered.size() + bad.size() == page.records.size() &&
           std::ranges::none_of(bad, [this](size_t index) { return delivered.contains(index); });
  }

  FailureTracker tracker;
  source::Page page;
  fleet::Orders orders;
  Indexes bad;
  /// As a child process does that never checkpoints.
  bool forgets_at_a_failure = false;
  bool fails_in_a_trial = true;
  size_t next = 0;
  size_t failures = 0;
  Indexes delivered;
  std::vector<size_t> were_set_aside;
};

Trial any_trial(const SettingValues& values) {
  const size_t count = *rc::gen::inRange<size_t>(1, 200);
  Trial trial(count, values);
  for (size_t left = *rc::gen::inRange<size_t>(1, 6); left > 0; --left)
    trial.bad.insert(*rc::gen::inRange<size_t>(0, count));
  trial.forgets_at_a_failure = *rc::gen::arbitrary<bool>();
  return trial;
}

RC_GTEST_PROP(FailureTracker, NamesEachBadRecordInTurnAndNoOther, ()) {
  Trial trial = any_trial({});
  for (const size_t index : trial.bad) {
    trial.run();
    const Position record = trial.page.records[index].position();
    RC_ASSERT(trial.tracker.failing_record({}) == fleet::FailingRecord{record});
    trial.orders.skips.push_back({record, record});
  }
  trial.run();
  RC_ASSERT(trial.has_delivered_all_others());
  RC_ASSERT(!trial.tracker.has_suspects());
}

RC_GTEST_PROP(FailureTracker, SetsEachBadRecordAsideOnceAndNoOther, ()) {
  Trial trial = any_trial({{"onHandlerFailure", "skip"}, {"maxHandlerAttempts", "2"}});
  trial.run();
  RC_ASSERT(std::ranges::equal(trial.were_set_aside, trial.bad));
  RC_ASSERT(trial.has_delivered_all_others());
}

RC_GTEST_PROP(FailureTracker, SetsNoRecordAsideThatPassesItsTrial, ()) {
  Trial trial = any_trial({{"onHandlerFailure", "skip"}});
  trial.fails_in_a_trial = false;
  for (int attempts = 0; attempts < 5; ++attempts) trial.run();
  RC_ASSERT(trial.were_set_aside.empty());
  const fleet::FailingRecord expected{trial.page.records[*trial.bad.begin()].position(), false};
  RC_ASSERT(trial.tracker.failing_record({}) == expected);
}

TEST(FailureTracker, HalvesALargeBatch) {
  Trial trial(8192, {});
  trial.bad = {0};
  trial.run();
  EXPECT_EQ(trial.failures, 3 + 12 + 3) << "the whole batch, each half, and the record alone";
}

TEST(FailureTracker, GoesBackToWholeBatchesAfterAnOutage) {
  Trial trial(1000, {});
  trial.bad = {0};
  trial.run();
  trial.tracker.note_passed(trial.page.records[0].position());
  EXPECT_EQ(trial.tracker.next_step(std::span(trial.page.records).subspan(1), {}).records, 999);
  EXPECT_EQ(trial.tracker.failing_record({}), std::nullopt);
}

}  // namespace
}  // namespace tailrace::consumer
