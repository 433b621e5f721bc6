#pragma once

#include <span>
#include <string>
#include <vector>

#include "advisor/collector.hpp"

namespace tailrace::keys {

/// The flags of `consume` that fill the keys of the changed table from the fields that the traffic had. They include
/// those of `Options::via_sink`. A sink shards one key, so that is `sharded` if it is given. Any other with shards is
/// left for the records to bring.
std::vector<std::string> sink_flags(const TargetModel& model, const Options& options, const Collector& collector,
                                    std::span<const KeyChange> changes, const KeyChange* sharded);

}  // namespace tailrace::keys
