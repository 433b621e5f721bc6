#pragma once

#include <cstddef>
#include <optional>

#include "base/time.hpp"

namespace tailrace {

/// Measures for how long a service, or a pool, has given no answer to the calls made to it. A stop that hangs uses this
/// to say what it is waiting for.
class UnansweredCalls {
 public:
  void note_call(Instant now) {
    if (!since()) since_ = now;
    ++open_calls_;
  }
  void note_answer(Instant now) {
    failing_ = false;
    answered_at_ = since_ = now;
  }
  void note_failure() { failing_ = true; }
  /// Once for each call, however it ended.
  void note_end() { --open_calls_; }

  /// When the wait for an answer began. Nothing unless a call is open, or the latest has failed.
  std::optional<Instant> since() const { return open_calls_ > 0 || failing_ ? std::optional(since_) : std::nullopt; }
  Instant answered_at() const { return answered_at_; }

 private:
  size_t open_calls_ = 0;
  bool failing_ = false;
  Instant since_{};
  Instant answered_at_{};
};

}  // namespace tailrace
