#pragma once

#include <span>

#include "cli/text_table.hpp"
#include "tailrace/fleet_status.hpp"

namespace tailrace::cli {

enum class CheckpointColumn { none, abbreviated, whole };

std::string describe_lag(const std::optional<admin::Lag>& lag);
std::string describe_streams(const admin::FleetStatus& status);
std::string_view describe_layout(const admin::FleetStatus& status);
TextTable worker_table(const admin::FleetStatus& status, std::span<const admin::WorkerStatus> workers);
TextTable shard_table(const admin::FleetStatus& status, std::span<const admin::ShardStatus> shards,
                      CheckpointColumn checkpoints);

void print_status(const admin::FleetStatus& status);

}  // namespace tailrace::cli
