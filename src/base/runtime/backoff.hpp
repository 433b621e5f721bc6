#pragma once

#include <algorithm>

#include "base/runtime/runtime.hpp"

namespace tailrace {

/// Pauses that double up to a ceiling, each jittered so that a fleet does not retry in step.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), next_(first) {}

  Duration next(Runtime& runtime) {
    const Duration pause = std::exchange(next_, std::min(next_ * 2, longest_));
    return runtime.random_between(pause / 2, pause);
  }
  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
};

}  // namespace tailrace
