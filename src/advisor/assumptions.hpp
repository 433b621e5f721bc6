#pragma once

#include <optional>

#include "advisor/input/input_counts.hpp"
#include "advisor/target_model.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// Adds to a report what its replay assumed, and a blind spot where a guess could well have decided the verdict.
/// `mean_bytes` is what was taken for an item of unknown size.
void add_assumptions(const Options& options, const Traffic& traffic, std::optional<uint64_t> mean_bytes,
                     Report& report);

/// Adds a blind spot for each kind of load that the input left out, if it is enough to change the verdict.
void add_doubts(const TargetModel& model, const Traffic& traffic, const InputCounts& counts,
                std::optional<uint64_t> mean_bytes, Report& report);

}  // namespace tailrace::keys
