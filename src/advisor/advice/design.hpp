#pragma once

#include "advisor/advice/costs.hpp"
#include "advisor/collector.hpp"

namespace tailrace::keys {

/// Gives a report that has its distributions the costs, and the design to recommend.
void recommend_design(const TargetModel& model, const Options& options, const Collector& collector,
                      const ReplayRules& rules, Report& report);

}  // namespace tailrace::keys
