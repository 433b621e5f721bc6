#include "source/poll_timetable.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tailrace::source {

size_t PollTimetable::join_group() {
  auto group = std::ranges::find_if(seats_taken_, [](size_t taken) { return taken < group_size; });
  if (group == seats_taken_.end()) group = seats_taken_.insert(group, 0);
  ++*group;
  return static_cast<size_t>(group - seats_taken_.begin());
}

PollTimetable::Seat::Seat(PollTimetable& timetable) : timetable_(timetable), group_(timetable.join_group()) {}

Instant PollTimetable::Seat::next_turn(Instant last_read, Duration interval) const {
  if (interval <= Duration{}) return last_read;
  // Multiples of the golden ratio are spread evenly, however many groups there turn out to be.
  const double share = std::fmod(static_cast<double>(group_) * std::numbers::phi, 1);
  const Instant earlier_turn = timetable_.origin_ + std::chrono::floor<Duration>(interval * share) - interval;
  return last_read + interval - (last_read - earlier_turn) % interval;
}

}  // namespace tailrace::source
