// What `Options::via_sink` says about the table's keys, whichever kind of sink it is.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "advisor/target_model.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

inline bool is_via_sink(const Options& options) { return options.via_sink.index() != 0; }

using SinkSources = std::map<std::string, std::string, std::less<>>;
/// By column or attribute, with those of `Options::fields`.
SinkSources sink_sources(const Options& options);

WriteSharding sharding_of_sink(const Options& options);

/// The column that holds the sink's shard, or to which it is appended. Nothing without shards.
std::optional<size_t> sharded_column(const TargetModel& model, const Options& options);

}  // namespace tailrace::keys
