#include "source/poll_timetable.hpp"

#include <list>
#include <map>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

namespace tailrace::source {
namespace {

constexpr Instant first_turn{1h};

/// How many of the shards are polled at each moment.
std::map<Instant, size_t> turns_of(const std::list<PollTimetable::Seat>& seats) {
  std::map<Instant, size_t> turns;
  for (const PollTimetable::Seat& seat : seats) ++turns[seat.next_turn(first_turn, 1s)];
  return turns;
}

RC_GTEST_PROP(PollTimetable, NeverDelaysAPollAndThenKeepsTheInterval, (uint32_t micros, uint8_t others)) {
  PollTimetable timetable(first_turn);
  std::list<PollTimetable::Seat> seats;
  while (seats.size() <= others) seats.emplace_back(timetable);
  const Duration interval = std::chrono::milliseconds(*rc::gen::inRange(1, 240'001));
  const Instant read = first_turn + std::chrono::microseconds(micros);

  const Instant turn = seats.back().next_turn(read, interval);
  RC_ASSERT(turn > read && turn <= read + interval);
  RC_ASSERT(seats.back().next_turn(turn + 100us, interval) == turn + interval);
}

TEST(PollTimetable, SpreadsFullGroupsOverTheInterval) {
  PollTimetable timetable(first_turn);
  std::list<PollTimetable::Seat> seats;
  while (seats.size() < 20 * PollTimetable::group_size) seats.emplace_back(timetable);
  const std::map<Instant, size_t> turns = turns_of(seats);
  EXPECT_THAT(turns, testing::Each(testing::Pair(testing::_, PollTimetable::group_size)));
  for (auto turn = turns.begin(); std::next(turn) != turns.end(); ++turn)
    EXPECT_GT(std::next(turn)->first - turn->first, 25ms);

  seats.pop_front();
  seats.emplace_back(timetable);
  EXPECT_EQ(turns_of(seats), turns);
}

TEST(PollTimetable, HasNoWaitWithoutAnInterval) {
  PollTimetable timetable(first_turn);
  EXPECT_EQ(PollTimetable::Seat(timetable).next_turn(first_turn + 3ms, 0s), first_turn + 3ms);
}

}  // namespace
}  // namespace tailrace::source
