#include "consumer/monitoring/shard_lag.hpp"

#include <algorithm>

namespace tailrace::consumer {
namespace {

/// A handler may go for days without a checkpoint, so at this many the marks are merged in pairs.
constexpr size_t most_marks = 256;
/// How late a page can be without counting as overdue. An idle subscription has an event every 5 s.
constexpr Duration longest_delay = 10s;

std::chrono::milliseconds as_lag(Duration lag) {
  return std::chrono::floor<std::chrono::milliseconds>(std::max(lag, Duration{}));
}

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

Duration ShardLag::note_delivery(const source::Page& page, std::optional<WallTime> complete_to) {
  clock_.note_read(page.records, complete_to);
  // The page's own figure is out of date if it has waited behind a stall or a pause.
  const Duration lag = page.lag + as_lag(context_.streams.service_time() - page.read_at - longest_delay);
  last_delivery_at_ = context_.runtime.now();
  delivered_to_ = last_delivery_at_ - lag;
  return lag;
}

std::chrono::milliseconds ShardLag::of_fetching() const { return as_lag(context_.runtime.now() - fetched_to_); }

std::chrono::milliseconds ShardLag::of_checkpoint(const Position& checkpoint) {
  const std::optional<WallTime> time = time_of(checkpoint);
  return time ? std::max(of_fetching(), context_.streams.service_time() - *time) : of_fetching();
}

std::optional<Duration> ShardLag::of_stalled_delivery() const {
  const Instant now = context_.runtime.now();
  if (now - last_delivery_at_ <= context_.settings.idle_time + longest_delay) return std::nullopt;
  return now - delivered_to_;
}

}  // namespace tailrace::consumer
