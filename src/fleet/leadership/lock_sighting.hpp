#pragma once

#include "fleet/store/items.hpp"

namespace tailrace::fleet {

/// A lock, and when it was first seen with its present version.
struct LockSighting {
  std::optional<LeaderLock> lock{};
  Instant since{};

  Instant expiry() const { return lock && !lock->released ? since + lock->duration : since; }
};

}  // namespace tailrace::fleet
