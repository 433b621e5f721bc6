#pragma once

#include <deque>
#include <optional>
#include <span>

#include "base/time.hpp"
#include "tailrace/record.hpp"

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

}  // namespace tailrace::consumer
