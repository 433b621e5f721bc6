#include "admin/status/fleet_status.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tailrace::inspection {

using fleet::Lease;

const kinesis::Shard* StreamStatus::find_shard(std::string_view shard_id) const {
  const auto found = std::ranges::lower_bound(shards, shard_id, std::less{}, &kinesis::Shard::id);
  return found != shards.end() && found->id == shard_id ? &*found : nullptr;
}

std::string_view name_of(ProblemKind kind) {
  constexpr std::array names{"aged_out",      "expiring",      "no_leader",     "hole",    "malformed_item",
                             "unowned_lease", "silent_lease",  "stuck_handoff", "stalled", "unreadable",
                             "unmeasured",    "waiting_child", "hot_shard"};
  static_assert(names.size() == static_cast<size_t>(ProblemKind::hot_shard) + 1);
  return names.at(static_cast<size_t>(kind));
}

std::string Problem::text() const {
  if (subjects.empty()) return complaint;
  const size_t named = subjects.size() <= 4 ? subjects.size() : 3;
  return fmt::format("{}{}: {}", fmt::join(std::span(subjects).first(named), ", "),
                     named < subjects.size() ? fmt::format(" and {} more", subjects.size() - named) : "", complaint);
}

std::optional<std::string> FleetStatus::leader() const {
  if (!table.lock || table.lock->released) return std::nullopt;
  return table.lock->owner;
}

std::vector<WorkerLoad> FleetStatus::workers() const {
  std::map<std::string_view, WorkerLoad> loads;
  for (const fleet::WorkerReport& report : table.workers) loads[report.id].report = &report;
  for (const Lease& lease : table.leases) {
    if (lease.finished() || lease.holder().empty()) continue;
    WorkerLoad& load = loads[lease.holder()];
    ++load.leases;
    load.kibps += lease.throughput_kibps.value_or(0);
  }
  std::vector<WorkerLoad> all;
  for (auto& [id, load] : loads) all.emplace_back(std::move(load)).id = id;
  return all;
}

std::vector<ShardStatus> FleetStatus::shards() const {
  std::map<std::string_view, std::vector<ProblemKind>> kinds;
  for (const Problem& problem : problems) {
    for (const std::string& subject : problem.subjects) kinds[subject].push_back(problem.kind);
  }
  std::vector<ShardStatus> all;
  for (const StreamStatus& stream : streams) {
    for (const Lease& lease : stream.leases_in(table)) {
      const auto measured = lag.find(lease.key);
      all.push_back({&lease, measured == lag.end() ? nullptr : &measured->second, std::move(kinds[lease.key])});
    }
  }
  return all;
}

void sort_worst_first(std::vector<ShardStatus>& shards) {
  std::ranges::stable_sort(shards, {}, [](const ShardStatus& shard) {
    // In whole seconds, or the shards of a fleet that keeps up would change places at every look.
    const Duration behind = shard.lag != nullptr && shard.lag->exact ? shard.lag->behind : Duration{};
    return std::tuple(shard.problems.empty(), shard.problems.empty() ? ProblemKind{} : shard.problems.front(),
                      shard.lease->finished(), -std::chrono::floor<std::chrono::seconds>(behind));
  });
}

}  // namespace tailrace::inspection
