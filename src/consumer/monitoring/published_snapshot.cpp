#include "consumer/monitoring/published_snapshot.hpp"

#include <utility>

#include <fmt/format.h>

namespace tailrace::consumer {
namespace {

/// A snapshot is due every second.
constexpr Duration longest_silence = 30s;

}  // namespace

ConsumerStats Counters::read() const {
  return {.records_delivered = records_delivered,
          .bytes_delivered = bytes_delivered,
          .handler_failures = handler_failures,
          .records_skipped = records_skipped,
          .records_dead_lettered = records_dead_lettered,
          .reader_restarts = reader_restarts,
          .handler_stalls = handler_stalls,
          .aged_out_gaps = aged_out_gaps,
          .aggregates_misrouted = aggregates_misrouted,
          .aggregates_malformed = aggregates_malformed};
}

void PublishedSnapshot::post(Snapshot snapshot, Instant now) {
  const std::scoped_lock lock(mutex_);
  std::swap(snapshot_, snapshot);
  posted_at_ = now;
}

Snapshot PublishedSnapshot::read(Instant now) const {
  std::unique_lock lock(mutex_);
  Snapshot snapshot = snapshot_;
  const auto age = std::chrono::floor<std::chrono::milliseconds>(std::max(now - posted_at_.value_or(now), Duration{}));
  lock.unlock();

  for (ShardSnapshot& shard : snapshot.shards) {
    shard.fetch_lag += age;
    shard.checkpoint_lag += age;
  }
  if (age > longest_silence && snapshot.phase != Snapshot::Phase::stopped) {
    snapshot.why_not_live = snapshot.why_not_ready =
        fmt::format("the thread that keeps the leases has been blocked for {:.0f} s", to_seconds(age));
  }
  return snapshot;
}

}  // namespace tailrace::consumer
