#include "admin/migration/briefing.hpp"

#include <fmt/format.h>

#include "fleet/kcl2/upgrader.hpp"

namespace tailrace::migration {
namespace {

using fleet::ClientVersion;
using fleet::TableStatus;

std::vector<std::string> obstacles(const Condition& condition) {
  std::vector<std::string> all = condition.contrary;
  all.insert(all.end(), condition.missing.begin(), condition.missing.end());
  return all;
}

std::vector<fleet::Transition<TableStatus>> restarts_in(const fleet::TableMigration& stored) {
  std::vector<fleet::Transition<TableStatus>> restarts;
  std::vector<fleet::Transition<TableStatus>> states{stored};
  states.append_range(stored.history);
  for (size_t index = 1; index + 1 < states.size(); ++index) {
    if (states[index - 1].state == TableStatus::pending && states[index].state == TableStatus::deployed &&
        states[index + 1].state == TableStatus::pending) {
      restarts.push_back(states[index]);
    }
  }
  return restarts;
}

std::string next_in_upgrade(ClientVersion version) {
  switch (version) {
    case ClientVersion::init:
      return "replace every KCL 2.x worker by Tailrace with "
             "clientVersionConfig=CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X, "
             "or by Java KCL 3.5 with CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X_PHASE1 and then without _PHASE1";
    case ClientVersion::upgrade_from_2x:
      return "wait: the fleet switches to 3.x once every worker has reported for 10 minutes and the owner index is "
             "built";
    case ClientVersion::rolled_back:
      return "the upgrade is rolled back; to resume it, run `tailrace migrate roll-forward`";
    case ClientVersion::with_rollback:
      return "to make the upgrade from 2.x final, deploy with clientVersionConfig=CLIENT_VERSION_CONFIG_3X; that "
             "cannot be undone";
    case ClientVersion::final:
      break;
  }
  return {};
}

std::string next_in_migration(const Briefing& briefing, const Assessment& fleet) {
  constexpr std::string_view phase_one =
      "phase 1: run every worker on Tailrace or Java KCL 3.5, without migrateAllEntitiesToLeaseTable";
  const std::string until = briefing.bake_end ? format_time(*briefing.bake_end) : "";
  switch (briefing.status) {
    case TableStatus::unknown:
      return fleet.supported.holds() ? "wait for the leader to begin the first bake" : std::string(phase_one);
    case TableStatus::init:
      if (fleet.supported.broken()) return std::string(phase_one);
      return fmt::format("{}wait for the first bake, which ends at {}",
                         fleet.supported.holds() ? "" : "have a running worker hold every lease, and ", until);
    case TableStatus::deployed:
      if (fleet.supported.broken()) return std::string(phase_one);
      return fleet.switched.holds() ? "wait for the leader to move the items and begin the second bake"
                                    : "phase 2: deploy every worker with migrateAllEntitiesToLeaseTable=true";
    case TableStatus::pending:
      return fmt::format(
          "wait for the second bake, which ends at {}; after that there is no way back. To go back now, deploy without "
          "migrateAllEntitiesToLeaseTable",
          until);
    case TableStatus::complete:
      break;
  }
  return {};
}

}  // namespace

Briefing brief(const fleet::TableContents& table, TableStatus status, bool old_tables_exist, WallTime now,
               const Settings& settings) {
  const Assessment fleet = assess(table, now, settings.report_interval);
  Briefing briefing{.status = status, .workers = fleet.workers, .bake_end = bake_end(table.migration, settings)};
  if (table.migration) briefing.restarts = restarts_in(*table.migration);

  const ClientVersion version = table.client_version();
  if (version != ClientVersion::final) {
    if (version <= ClientVersion::upgrade_from_2x)
      briefing.blockers = upgrade_blockers(table, now, settings.report_interval);
    briefing.next_step = next_in_upgrade(version);
  } else if (status == TableStatus::complete) {
    briefing.next_step = old_tables_exist ? "delete the old tables with `tailrace migrate cleanup`"
                                          : "nothing: the application has one table";
  } else {
    briefing.blockers =
        obstacles(status < TableStatus::deployed || fleet.supported.broken() ? fleet.supported : fleet.switched);
    briefing.next_step = next_in_migration(briefing, fleet);
  }
  return briefing;
}

Briefing brief_on(const Error& contradiction) {
  return {.blockers = {contradiction.cause()},
          .next_step = contradiction.remedy().empty() ? "put that right" : contradiction.remedy()};
}

}  // namespace tailrace::migration
