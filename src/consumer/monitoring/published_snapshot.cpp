#include "consumer/monitoring/published_snapshot.hpp"

#include <utility>

#include <fmt/format.h>

namespace tailrace::consumer {
namespace {

/// A snapshot is due every second.
constexpr Duration longest_silence = 30s;

}  // namespace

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
