#pragma once

#include "advisor/replay.hpp"
#include "advisor/target_model.hpp"

namespace tailrace::keys {

/// Tries other keys on the traffic of `replay`, and gives its distribution the candidates and the verdict.
void suggest_better_keys(const TargetModel& model, const Options& options, size_t key_schema, const Traffic& traffic,
                         const ReplayRules& rules, Replay& replay);

}  // namespace tailrace::keys
