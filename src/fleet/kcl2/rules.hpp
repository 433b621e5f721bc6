// The rules by which KCL 2.x workers share leases without a leader's help. Ours must agree with Java's, or the two
// kinds of worker would take leases from each other for ever.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/settings/settings.hpp"
#include "fleet/leadership/assignment.hpp"

namespace tailrace::fleet {

struct TakeView {
  std::string key;
  std::string owner{};
  /// How long its counter has stood still.
  Duration silence{};

  bool is_available(const Settings& settings) const { return owner.empty() || silence > settings.failover_time; }
  /// Java takes such a lease even if that puts it above its fair share.
  bool is_very_old(const Settings& settings) const { return silence > 3 * settings.failover_time; }
};

/// The leases that `me` should take now. The caller shuffles `leases`, so that workers do not all reach for the same.
std::vector<Move> plan_takes(std::span<const TakeView> leases, const std::string& me, bool may_steal,
                             const Settings& settings);

/// The owner that 2.x workers agree on to sync the shards. Empty if there are none, and then everyone does.
std::string shuffle_leader(std::vector<std::string> owners);

}  // namespace tailrace::fleet
