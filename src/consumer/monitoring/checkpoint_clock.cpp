#include "consumer/monitoring/checkpoint_clock.hpp"

namespace tailrace::consumer {
namespace {

/// A handler may go for days without a checkpoint.
constexpr size_t most_marks = 256;

}  // namespace

void CheckpointClock::note_read(std::span<const Record> records, std::optional<WallTime> reached) {
  if (reached) reached_ = reached;
  if (records.empty()) return;
  Position end = records.back().position();
  if (!marks_.empty() && end <= marks_.back().end) return;
  if (marks_.size() == most_marks) {
    for (size_t pair = 0; pair < most_marks / 2; ++pair)
      marks_[pair] = {marks_[2 * pair].first_arrival, marks_[(2 * pair) + 1].end};
    marks_.resize(most_marks / 2);
  }
  marks_.emplace_back(records.front().arrival_time(), std::move(end));
}

std::optional<WallTime> CheckpointClock::time_of(const Position& checkpoint) {
  while (!marks_.empty() && marks_.front().end <= checkpoint) marks_.pop_front();
  return marks_.empty() ? reached_ : marks_.front().first_arrival;
}

}  // namespace tailrace::consumer
