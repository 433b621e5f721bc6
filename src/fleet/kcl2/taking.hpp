#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/settings/settings.hpp"

/// The rules by which KCL 2.x workers share leases without a leader's help. Ours must agree with them, or the two
/// kinds would take from each other for ever.
namespace tailrace::fleet {

struct TakeView {
  std::string key;
  std::string owner{};
  /// How long its counter has stood still.
  Duration silence{};
};

/// The keys that `me` should take now. The caller shuffles `leases`, so that workers do not all reach for the same.
std::vector<std::string> plan_takes(std::span<const TakeView> leases, const std::string& me, bool may_steal,
                                    const Settings& settings);

/// The owner that 2.x workers agree on to sync the shards. Empty if there are none, and then everyone does.
std::string shuffle_leader(std::vector<std::string> owners);

}  // namespace tailrace::fleet
