#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "admin/migration/operations.hpp"
#include "base/json.hpp"
#include "fleet/kcl2/upgrader.hpp"
#include "fleet/migration/layout.hpp"
#include "fleet/migration/table_plan.hpp"

namespace tailrace::admin {
namespace {

using fleet::ClientVersion;
using fleet::TableStatus;

/// The second bake was restarted wherever the history has DEPLOYED between two PENDINGs.
std::vector<MigrationStatus::Change> restarts_in(const fleet::TableMigration& stored) {
  std::vector<MigrationStatus::Change> restarts;
  std::vector<fleet::Transition<TableStatus>> states{stored};
  states.append_range(stored.history);
  for (size_t index = 1; index + 1 < states.size(); ++index) {
    if (states[index - 1].state == TableStatus::pending && states[index].state == TableStatus::deployed &&
        states[index + 1].state == TableStatus::pending) {
      restarts.push_back({states[index].by, states[index].at});
    }
  }
  return restarts;
}

struct Advice {
  NextStep code;
  std::string sentence;
};

Advice next_in_upgrade(ClientVersion version) {
  switch (version) {
    case ClientVersion::init:
      return {NextStep::begin_upgrade,
              "replace every KCL 2.x worker by Tailrace with "
              "clientVersionConfig=CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X, "
              "or by Java KCL 3.5 with CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X_PHASE1 and then without _PHASE1"};
    case ClientVersion::upgrade_from_2x:
      return {NextStep::wait,
              "wait: the fleet switches to 3.x once every worker has reported for 10 minutes and the owner index is "
              "built"};
    case ClientVersion::rolled_back:
      return {NextStep::roll_forward, "the upgrade is rolled back; to resume it, run `tailrace migrate roll-forward`"};
    case ClientVersion::with_rollback:
    case ClientVersion::final:
      break;
  }
  return {NextStep::finish_upgrade,
          "to make the upgrade from 2.x final, deploy with clientVersionConfig=CLIENT_VERSION_CONFIG_3X; that "
          "cannot be undone"};
}

Advice next_in_migration(TableStatus status, std::optional<WallTime> bake_end, const fleet::Assessment& fleet) {
  const std::string until = bake_end ? format_time(*bake_end) : "";
  if (status == TableStatus::pending) {
    return {NextStep::wait,
            fmt::format("wait for the second bake, which ends at {}; after that there is no way back. To go back now, "
                        "deploy without migrateAllEntitiesToLeaseTable",
                        until)};
  }
  if (status == TableStatus::unknown ? !fleet.supported.holds() : fleet.supported.broken()) {
    return {NextStep::deploy_phase_1,
            "phase 1: run every worker on Tailrace or Java KCL 3.5, without migrateAllEntitiesToLeaseTable"};
  }
  if (status == TableStatus::unknown) return {NextStep::wait, "wait for the leader to begin the first bake"};
  if (status == TableStatus::init) {
    return {NextStep::wait,
            fmt::format("{}wait for the first bake, which ends at {}",
                        fleet.supported.holds() ? "" : "have a running worker hold every lease, and ", until)};
  }
  if (fleet.switched.holds())
    return {NextStep::wait, "wait for the leader to move the items and begin the second bake"};
  return {NextStep::deploy_phase_2, "phase 2: deploy every worker with migrateAllEntitiesToLeaseTable=true"};
}

Task<bool> has_old_tables(fleet::Tables& tables) {
  if (co_await tables.in_coordinator_table().table().describe()) co_return true;
  co_return (co_await tables.in_metrics_table().table().describe()).has_value();
}

}  // namespace

MigrationStatus migration_status_of(const fleet::TableContents& table, TableStatus stored, bool old_tables_exist,
                                    WallTime now, const Settings& settings) {
  const ClientVersion version = table.client_version();
  MigrationStatus status{.client_version = std::string(name_of(version)),
                         .table_migration = std::string(name_of(stored))};
  if (table.migration) {
    if (table.migration->state == stored) status.last_change = {table.migration->by, table.migration->at};
    status.bake_restarts = restarts_in(*table.migration);
  }
  const std::optional<WallTime> bake_end = fleet::bake_end(table.migration, settings);
  if (bake_end) status.bake_left = std::max(0s, std::chrono::ceil<std::chrono::seconds>(*bake_end - now));
  const fleet::WorkerReport* leader = table.lock ? table.find_worker(table.lock->owner) : nullptr;
  status.leader_is_java = leader != nullptr && !leader->native;
  const fleet::Assessment fleet = fleet::assess(table, now, settings.report_interval);
  for (const auto& [id, phase] : fleet.workers) status.worker_phases[id] = std::to_underlying(phase);

  Advice advice{NextStep::none, "nothing: the application has one table"};
  if (version != ClientVersion::final) {
    if (version <= ClientVersion::upgrade_from_2x)
      status.blockers = fleet::upgrade_blockers(table, now, settings.report_interval);
    advice = next_in_upgrade(version);
  } else if (stored != TableStatus::complete) {
    const fleet::Condition& awaited =
        stored < TableStatus::deployed || fleet.supported.broken() ? fleet.supported : fleet.switched;
    status.blockers = awaited.contrary;
    status.blockers.append_range(awaited.missing);
    advice = next_in_migration(stored, bake_end, fleet);
  } else if (old_tables_exist) {
    advice = {NextStep::cleanup, "delete the old tables with `tailrace migrate cleanup`"};
  }
  const auto is_active = [&](const fleet::WorkerReport& report) {
    return report.active(now, settings.report_interval);
  };
  if (stored != TableStatus::complete && has_assigning_leader(version) &&
      std::ranges::none_of(table.workers, is_active))
    advice = {NextStep::migrate_offline,
              "no worker is running, so run `tailrace migrate offline`; or " + advice.sentence};
  status.next_step = std::move(advice.sentence);
  status.next_step_code = advice.code;
  return status;
}

std::vector<std::string> describe_stranded_workers(const fleet::TableContents& table, const fleet::TableContents& old,
                                                   WallTime now, const Settings& settings) {
  std::vector<std::string> sentences;
  if (!table.migration || table.migration->state != TableStatus::complete) return sentences;
  for (const fleet::WorkerReport& report : old.workers) {
    if (report.native || !report.active(now, settings.report_interval) ||
        from_epoch_millis(report.time * 1000) <= table.migration->at)
      continue;
    sentences.push_back(
        fmt::format("{} reports to the old table, and gets no leases; restart it on KCL 3.5 or Tailrace", report.id));
  }
  return sentences;
}

std::string_view name_of(NextStep step) {
  constexpr std::array names{"none",           "cleanup",       "wait",           "migrate_offline", "deploy_phase_1",
                             "deploy_phase_2", "begin_upgrade", "finish_upgrade", "roll_forward",    "mend_tables"};
  static_assert(names.size() == static_cast<size_t>(NextStep::mend_tables) + 1);
  return names.at(static_cast<size_t>(step));
}

Task<MigrationStatus> read_migration_status(fleet::Tables& tables, const Settings& settings) {
  const fleet::TableContents table = co_await fleet::read_tables(tables);
  // The checks below can take a failover time. Judged by a later clock, the workers' reports would look stale.
  const WallTime now = tables.client().service_time();
  const std::optional<Error> contradiction = co_await fleet::find_contradiction(tables, table, settings);
  const bool old_tables_exist = co_await has_old_tables(tables);
  MigrationStatus status = migration_status_of(table, tables.stored_status(), old_tables_exist, now, settings);
  if (old_tables_exist && tables.is_single()) {
    const fleet::TableContents old = fleet::parse_items({}, {}, co_await tables.in_metrics_table().scan());
    status.blockers.append_range(describe_stranded_workers(table, old, now, settings));
  }
  if (contradiction) {
    status = {.client_version = status.client_version,
              .table_migration = std::string(name_of(TableStatus::unknown)),
              .blockers = {contradiction->cause()},
              .next_step = contradiction->remedy().empty() ? "put that right" : contradiction->remedy()};
  }
  status.application = tables.application();
  co_return status;
}

std::string to_json(const MigrationStatus& status) {
  JsonWriter out;
  out.begin_object()
      .member("application", status.application)
      .member("layout", status.single_table() ? "single" : "three");
  out.member("status", status.table_migration).member("clientVersion", status.client_version);
  out.member("bakeSecondsLeft", status.bake_left.transform([](auto left) { return left.count(); }));
  out.objects("bakeRestarts", status.bake_restarts, [&](const MigrationStatus::Change& restart) {
    out.member("by", restart.by).member("at", epoch_millis(restart.at));
  });
  out.objects("workers", status.worker_phases,
              [&](const auto& it) { out.member("id", it.first).member("phase", it.second); });
  out.values("blockers", status.blockers).member("nextStep", status.next_step);
  return out.member("nextStepCode", name_of(status.next_step_code)).end_object().take();
}

}  // namespace tailrace::admin
