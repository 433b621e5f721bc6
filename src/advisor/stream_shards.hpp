// A stream's requests by shard, each with all the keys that hash to it.
#pragma once

#include <optional>
#include <string>

#include "advisor/load_meter.hpp"
#include "advisor/target_model.hpp"

namespace tailrace::keys {

/// `report` has the distribution of the keys. This overwrites the requests' keys, so it comes last.
Distribution replay_by_shard(const TargetModel& model, Traffic& traffic, const ReplayRules& rules,
                             const Report& report);

/// What is left to do about the shards once the keys have been changed, if anything.
std::optional<std::string> resharding_after(const KeyChange& change, const TargetModel& model, const Traffic& traffic,
                                            const ReplayRules& rules, const Report& report);

}  // namespace tailrace::keys
