#pragma once

#include <algorithm>

#include "base/runtime/backoff.hpp"

namespace tailrace::producer {

/// Decides how many calls may be in flight, and pauses them all after a failure.
///
/// Calls that queue up in a slow link or a slow server time out, and are then stored twice. So the number begins low,
/// rises only with prompt replies, and falls with slow ones and with failures.
class CallThrottle {
 public:
  explicit CallThrottle(size_t most_calls) : most_calls_(most_calls), limit_(std::min(first_limit, most_calls)) {}

  size_t limit() const { return limit_; }
  Instant paused_until() const { return paused_until_; }

  void note_reply(Duration taken) {
    limit_ = std::clamp<size_t>(taken < slow_reply ? limit_ + 1 : limit_ - 1, 1, most_calls_);
    backoff_.reset();
  }

  /// Calls that were in flight together fail together, and count as one.
  void note_failure(Runtime& runtime, Instant sent_at) {
    if (sent_at < failed_at_) return;
    failed_at_ = runtime.now();
    paused_until_ = failed_at_ + backoff_.next(runtime);
    limit_ = std::max<size_t>(1, limit_ / 2);
  }

 private:
  static constexpr size_t first_limit = 4;
  static constexpr Duration slow_reply = 2s;

  size_t most_calls_;
  size_t limit_;
  Backoff backoff_{50ms, 2s};
  Instant failed_at_ = Instant::min();
  Instant paused_until_ = Instant::min();
};

}  // namespace tailrace::producer
