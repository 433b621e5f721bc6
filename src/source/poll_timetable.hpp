#pragma once

#include <vector>

#include "base/time.hpp"

namespace tailrace::source {

/// Has a worker's caught-up shards polled in groups. A poll by itself costs several times as much as one of a group,
/// since the thread must wake up for it, with cold caches. The groups are spread over the interval, so that they can
/// use the same few connections.
class PollTimetable {
 public:
  static constexpr size_t group_size = 32;

  /// A shard's place in a group, until it is destroyed. The timetable must outlive it.
  class Seat {
   public:
    explicit Seat(PollTimetable& timetable);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat() { --timetable_.seats_taken_[group_]; }

    /// The group's first turn after `last_read`, if it has one in every `interval`.
    Instant next_turn(Instant last_read, Duration interval) const;

   private:
    PollTimetable& timetable_;
    size_t group_;
  };

  /// The first group has a turn at `origin`. With each worker's own start, a fleet does not poll all at once.
  explicit PollTimetable(Instant origin) : origin_(origin) {}

 private:
  size_t join_group();

  Instant origin_;
  /// By group.
  std::vector<size_t> seats_taken_;
};

}  // namespace tailrace::source
