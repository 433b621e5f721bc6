#pragma once

#include <span>

#include "advisor/load_meter.hpp"
#include "advisor/target_model.hpp"

namespace tailrace::keys {

/// The table's write units a second at which a sink can work through this traffic as a backlog, with no partition of a
/// global index past `share` of its ceiling. It is at most `limit`. The traffic must have been replayed.
/// `added_bytes` is what the changes add to a write, for each of the model's key schemas.
double rate_that_indexes_take(const TargetModel& model, const Traffic& traffic, const ReplayRules& rules,
                              std::span<const KeyChange> changes, std::span<const uint64_t> added_bytes, double share,
                              double limit);

}  // namespace tailrace::keys
