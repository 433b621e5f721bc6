#pragma once

#include <span>

#include "admin/status/fleet_status.hpp"
#include "cli/text_table.hpp"

namespace tailrace::cli {

enum class CheckpointColumn { none, abbreviated, whole };

std::string describe_streams(const inspection::FleetStatus& status);
std::string_view describe_layout(const inspection::FleetStatus& status);
TextTable worker_table(const inspection::FleetStatus& status, std::span<const inspection::WorkerLoad> workers);
TextTable shard_table(const inspection::FleetStatus& status, std::span<const inspection::ShardStatus> shards,
                      CheckpointColumn checkpoints);

void print_status(const inspection::FleetStatus& status);
void print_status_as_json(const inspection::FleetStatus& status);

}  // namespace tailrace::cli
