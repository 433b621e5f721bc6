#pragma once

#include <optional>

#include "advisor/target_model.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// Gives the report the percentiles of the sizes of the written rows, or else of the table's items.
void report_sizes(const Traffic& requests, const Traffic& items, Report& report);

/// Gives a size to each request that shows none: that of its item among `items`, or else the mean of the items under
/// its key, or else the mean of the table or the index. Returns the table's mean, if anything shows one.
std::optional<uint64_t> fill_in_sizes(const TargetModel& model, const Options& options, const Traffic& items,
                                      Traffic& requests);

}  // namespace tailrace::keys
