#pragma once

#include <mutex>

#include "base/time.hpp"
#include "tailrace/snapshot.hpp"

namespace tailrace::consumer {

/// Written on the control thread, and readable from any.
class Counters {
 public:
  void add(uint64_t ConsumerStats::* counter, uint64_t amount = 1) {
    const std::scoped_lock lock(mutex_);
    stats_.*counter += amount;
  }
  ConsumerStats read() const {
    const std::scoped_lock lock(mutex_);
    return stats_;
  }

 private:
  mutable std::mutex mutex_;
  ConsumerStats stats_;
};

/// Where a worker posts its snapshot. Other threads read it here, and so get an answer even if the worker hangs.
class PublishedSnapshot {
 public:
  void post(Snapshot snapshot, Instant now);
  /// Its lags include the time since it was posted.
  Snapshot read(Instant now) const;

  Counters counters;

 private:
  mutable std::mutex mutex_;
  Snapshot snapshot_{.why_not_ready = "it has not started"};
  std::optional<Instant> posted_at_;
};

}  // namespace tailrace::consumer
