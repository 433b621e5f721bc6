#pragma once

#include <deque>
#include <optional>
#include <span>

#include "consumer/context.hpp"

namespace tailrace::consumer {

/// Puts a time to a shard's checkpoint, from the batches that lie beyond it.
class CheckpointClock {
 public:
  /// Everything that arrived before `reached` is in these records or in earlier ones.
  void note_read(std::span<const Record> records, std::optional<WallTime> reached);
  /// Everything that arrived before this time is behind the checkpoint. Inside a batch, that is the batch's beginning.
  std::optional<WallTime> time_of(const Position& checkpoint);

 private:
  struct Mark {
    WallTime first_arrival;
    Position end;
  };

  std::deque<Mark> marks_;
  std::optional<WallTime> reached_;
};

/// How far behind the tip of a shard its fetching, its delivery and its checkpoint are. Each lag keeps growing while
/// nothing happens, so a stalled shard never looks caught up.
class ShardLag {
 public:
  explicit ShardLag(const Context& context) : context_(context) {}

  void note_fetched(const source::Page& page) { fetched_to_ = context_.runtime.now() - page.lag; }
  /// For each page, as its delivery begins. Returns its lag at that moment.
  Duration note_delivery(const source::Page& page, std::optional<WallTime> complete_to);

  std::chrono::milliseconds of_fetching() const;
  std::chrono::milliseconds of_checkpoint(const Position& checkpoint);
  /// Only once a page is overdue.
  std::optional<Duration> of_stalled_delivery() const;
  std::optional<WallTime> time_of(const Position& checkpoint) { return clock_.time_of(checkpoint); }

 private:
  const Context& context_;
  /// The moments in the shard's past that fetching and delivery have come to. Until a first page, the tenure's start.
  Instant fetched_to_ = context_.runtime.now();
  Instant delivered_to_ = fetched_to_;
  Instant last_delivery_at_ = fetched_to_;
  CheckpointClock clock_;
};

}  // namespace tailrace::consumer
