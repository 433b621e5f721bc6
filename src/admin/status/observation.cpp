#include "admin/status/observation.hpp"

#include <algorithm>
#include <ranges>

namespace tailrace::admin {
namespace {

std::vector<WorkerStatus> workers_in(const fleet::TableContents& table) {
  std::map<std::string_view, WorkerStatus> workers;
  for (const fleet::WorkerReport& report : table.workers) {
    WorkerStatus& worker = workers[report.id] = {.id = report.id, .reported_at = from_epoch_millis(report.time * 1000)};
    if (!report.cpu.empty()) worker.cpu_percent = report.cpu.back();
  }
  for (const fleet::Lease& lease : table.leases) {
    if (lease.finished() || lease.holder().empty()) continue;
    WorkerStatus& worker = workers[lease.holder()];
    worker.id = lease.holder();
    ++worker.leases;
    worker.kib_per_second += lease.throughput_kibps.value_or(0);
  }
  return workers | std::views::values | std::ranges::to<std::vector>();
}

ShardStatus shard_status_of(const Observation& seen, const StreamRef& stream, const fleet::Lease& lease) {
  ShardStatus shard{.lease_key = lease.key,
                    .stream = stream.name(),
                    .shard_id = lease.shard_id(),
                    .owner = lease.holder(),
                    .next_owner = lease.in_handoff() ? lease.owner : "",
                    .checkpoint = lease.checkpoint,
                    .kib_per_second = lease.throughput_kibps,
                    .waits_for_parent = seen.table.waits_for_parent(lease)};
  if (const auto measured = seen.lags.find(lease.key); measured != seen.lags.end()) shard.lag = measured->second;
  return shard;
}

}  // namespace

std::optional<std::string> Observation::leader() const {
  if (!table.lock || table.lock->released) return std::nullopt;
  return table.lock->owner;
}

FleetStatus fleet_status_of(const Observation& seen, std::vector<Problem> problems, size_t undecided) {
  FleetStatus status{.time = seen.time,
                     .single_table = seen.single_table,
                     .multi_stream = !seen.streams.front().id.empty(),
                     .leader = seen.leader(),
                     .workers = workers_in(seen.table),
                     .problems = std::move(problems),
                     .undecided = undecided};
  std::map<std::string_view, std::vector<ProblemKind>> kinds;
  for (const Problem& problem : status.problems) {
    for (const std::string& subject : problem.subjects) kinds[subject].push_back(problem.kind);
  }
  for (const ListedStream& stream : seen.streams) {
    status.streams.push_back(stream.name());
    for (const fleet::Lease& lease : stream.leases_in(seen.table))
      status.shards.emplace_back(shard_status_of(seen, stream, lease)).problems = std::move(kinds[lease.key]);
  }
  return status;
}

}  // namespace tailrace::admin
