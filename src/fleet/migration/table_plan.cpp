#include "fleet/migration/table_plan.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tailrace::fleet {
namespace {

/// Fixed in KCL.
constexpr auto first_bake = 1h;

void assess_reports(const TableContents& table, WallTime now, Duration interval, Assessment& fleet) {
  for (const WorkerReport& report : table.workers) {
    if (!report.active(now, interval)) continue;
    const bool supports = report.current_support(now, interval) >= 1;
    fleet.workers[report.id] = !supports ? Phase::before : report.legacy ? Phase::one : Phase::two;
    if (!supports)
      fleet.supported.contrary.push_back(fmt::format("{} does not understand the single table", report.id));
  }
  for (const auto* reports : {&table.workers, &table.superseded}) {
    for (const WorkerReport& report : *reports) {
      if (report.legacy && report.active(now, interval))
        fleet.switched.contrary.push_back(fmt::format("{} has lately reported to the old metrics table", report.id));
    }
  }
}

std::vector<std::string> assess_leases(const TableContents& table, WallTime now, Duration interval, Assessment& fleet) {
  std::vector<std::string> unknown;
  for (const Lease& lease : table.leases) {
    if (lease.owner.empty()) {
      if (!lease.finished() && !table.waits_for_parent(lease)) unknown.push_back(lease.key + " has no owner");
      continue;
    }
    const WorkerReport* report = table.find_worker(lease.owner);
    const int support = report != nullptr ? report->current_support(now, interval) : 0;
    fleet.least_support = std::min(support, fleet.least_support.value_or(support));
    if (fleet.workers.try_emplace(lease.owner, Phase::before).second)
      unknown.push_back(lease.owner + " owns a lease but does not report");
  }
  if (!fleet.least_support && unknown.empty()) unknown.emplace_back("no lease has an owner");
  return unknown;
}

}  // namespace

Assessment assess(const TableContents& table, WallTime now, Duration report_interval) {
  Assessment fleet;
  assess_reports(table, now, report_interval, fleet);
  std::vector<std::string> unknown = assess_leases(table, now, report_interval, fleet);
  if (table.client_version() != ClientVersion::final) unknown.emplace_back("the upgrade from KCL 2.x is not final");
  fleet.supported.missing = fleet.switched.missing = unknown;

  for (const Item& item : table.in_coordinator_table) {
    const std::string key = key_in(item);
    if (key == lock_key || key == TableMigration::key()) continue;
    fleet.to_move.push_back(item);
    // In the lease table, an item without a kind would be taken for a lease.
    if (!item.contains("entityType"))
      fleet.switched.missing.push_back(
          fmt::format("'{}' in the coordinator table is no item of KCL's; delete it", key));
    if (table.find_lease(key) != nullptr || table.find_worker(key) != nullptr) {
      fleet.switched.missing.push_back(
          fmt::format("'{}' in the coordinator table has the key of a lease or a worker", key));
    }
  }
  return fleet;
}

std::optional<WallTime> bake_end(const std::optional<TableMigration>& stored, const Settings& settings) {
  if (stored && stored->state == TableStatus::init) return stored->at + first_bake;
  if (stored && stored->state == TableStatus::pending)
    return stored->at + std::chrono::seconds(settings.migration_bake_seconds);
  return std::nullopt;
}

std::optional<Step> next_step(const TableContents& table, const Assessment& fleet, bool phase_two, WallTime now,
                              const Settings& settings) {
  const bool baked = now >= bake_end(table.migration, settings).value_or(WallTime::max());
  switch (table.migration ? table.migration->state : TableStatus::unknown) {
    case TableStatus::unknown:
      if (fleet.supported.holds()) return Step{Action::begin_first_bake, "every worker understands the single table"};
      break;
    case TableStatus::init:
      if (fleet.supported.broken()) return Step{Action::abandon_first_bake, fleet.supported.contrary.front()};
      if (fleet.supported.holds() && baked) return Step{Action::mark_deployed, "the first bake is over"};
      break;
    case TableStatus::deployed:
      if (!phase_two || !fleet.switched.holds()) break;
      if (!fleet.to_move.empty()) return Step{Action::move_items, "every worker is in phase 2"};
      return Step{Action::begin_second_bake, "every worker is in phase 2, and the items have been moved"};
    case TableStatus::pending:
      if (!phase_two) return Step{Action::mark_deployed, "the leader is not in phase 2"};
      if (fleet.switched.broken()) return Step{Action::mark_deployed, fleet.switched.contrary.front()};
      if (!fleet.to_move.empty()) return Step{Action::mark_deployed, "the coordinator table has a new item"};
      if (fleet.switched.holds() && baked) return Step{Action::complete, "the second bake is over"};
      break;
    case TableStatus::complete:
      break;
  }
  return std::nullopt;
}

}  // namespace tailrace::fleet
