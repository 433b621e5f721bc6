#pragma once

#include <atomic>
#include <mutex>

#include "base/time.hpp"
#include "tailrace/snapshot.hpp"

namespace tailrace::consumer {

/// Written on the control thread, and readable from any.
struct Counters {
  ConsumerStats read() const;

  std::atomic<uint64_t> records_delivered = 0;
  std::atomic<uint64_t> bytes_delivered = 0;
  std::atomic<uint64_t> handler_failures = 0;
  std::atomic<uint64_t> records_skipped = 0;
  std::atomic<uint64_t> records_dead_lettered = 0;
  std::atomic<uint64_t> reader_restarts = 0;
  std::atomic<uint64_t> handler_stalls = 0;
  std::atomic<uint64_t> aged_out_gaps = 0;
  std::atomic<uint64_t> aggregates_misrouted = 0;
  std::atomic<uint64_t> aggregates_malformed = 0;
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
