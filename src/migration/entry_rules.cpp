#include "migration/entry_rules.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "metadata/schema.hpp"
#include "migration/table_plan.hpp"

namespace tailrace::migration {
namespace {

using metadata::ClientVersion;
using metadata::Lease;
using metadata::TableContents;
using metadata::Tables;
using metadata::TableStatus;

aws::Client& client_of(Tables& tables) { return tables.in_lease_table().table().client(); }

bool has_item(const TableContents& table, std::string_view key) {
  return metadata::find_item(table.in_lease_table, key) != nullptr;
}

/// Only a single-table fleet puts these in the lease table, or for `Migration3.0` one that is past DEPLOYED.
bool looks_single(const TableContents& table, TableStatus stored) {
  return has_item(table, metadata::lock_key) || has_item(table, metadata::TableMigration::key()) ||
         (stored <= TableStatus::init && has_item(table, metadata::VersionMigration::key()));
}

void check_three_tables(Tables& tables, const TableContents& table, const Settings& settings) {
  if (looks_single(table, tables.stored_status())) {
    const std::string& stray = tables.in_coordinator_table().table().name();
    throw Error(
        Errc::conflict,
        fmt::format("table '{}' is in the single-table format, yet '{}' exists, so the fleet could have two leaders",
                    tables.name(), stray),
        fmt::format("stop any KCL 3.0-3.4 worker, which recreates it, and delete '{}'", stray));
  }
  if (!settings.migrate_to_single_table) return;
  if (tables.stored_status() < TableStatus::deployed) {
    throw Error(Errc::conflict, "migrateAllEntitiesToLeaseTable is set, but the migration has not reached DEPLOYED",
                "run without it until `tailrace migrate status` says to set it");
  }
  const Assessment fleet = assess(table, client_of(tables).service_time(), settings.report_interval);
  if (fleet.supported.broken()) {
    throw Error(Errc::conflict,
                fmt::format("phase 2 would break a running worker: {}", fleet.supported.contrary.front()),
                "upgrade or stop it first");
  }
}

/// The coordinator table may be missing only because its name is wrong, or because it was deleted too soon.
Task<> check_single_table(Tables& tables, const TableContents& table, const Settings& settings) {
  if (table.leases.empty() || has_item(table, metadata::lock_key) || has_item(table, metadata::TableMigration::key()))
    co_return;
  const std::string& configured = tables.in_coordinator_table().table().name();
  dynamodb::Table usual(client_of(tables), metadata::default_coordinator_table(tables.application()));
  if (usual.name() != configured && co_await usual.describe()) {
    throw Error(Errc::conflict,
                fmt::format("table '{}' does not exist but '{}' does, so the fleet could have two leaders", configured,
                            usual.name()),
                "correct coordinatorStateTableName");
  }
  const bool has_no_lock_yet = table.version && table.version->state != ClientVersion::final;
  if (has_no_lock_yet || !co_await tables.in_metrics_table().table().describe()) co_return;
  // In the second bake, the reports and `Migration3.0` are here already, and only the lock is elsewhere.
  const std::vector<Item> old_reports = co_await tables.in_metrics_table().scan();
  std::vector<metadata::WorkerReport> reports = metadata::sort_items({}, {}, old_reports).workers;
  reports.append_range(table.workers);
  for (const metadata::WorkerReport& report : reports) {
    if (!report.active(client_of(tables).service_time(), settings.report_interval)) continue;
    throw Error(Errc::conflict,
                fmt::format("{} works with three tables, but there is no table '{}'", report.id, configured),
                "set coordinatorStateTableName to the fleet's coordinator table");
  }
}

bool is_foreign(const Lease& lease) { return !lease.owner.empty() && !lease.held_natively(); }

/// Watches for a failover time, and returns a worker that renewed a lease meanwhile and might be 2.x.
Task<std::string> find_live_stranger(Tables& tables, const TableContents& before, const Settings& settings) {
  co_await client_of(tables).runtime().sleep(settings.failover_time);
  const TableContents after = co_await tables.scan();
  for (const Lease& lease : after.leases) {
    const Lease* earlier = before.find_lease(lease.key);
    if (!after.version && is_foreign(lease) && earlier != nullptr && earlier->counter != lease.counter)
      co_return lease.owner;
  }
  co_return "";
}

}  // namespace

Task<TableContents> open_tables(Tables& tables, const Settings& settings) {
  const bool may_meet_2x = settings.version_config == VersionConfig::phase_1;
  co_await metadata::ensure_table(
      tables.in_lease_table(), {.with_owner_index = !may_meet_2x, .deletion_protection = settings.deletion_protection});
  co_await tables.detect_layout();
  TableContents table = co_await tables.scan();
  // A scan is no snapshot. It can miss the item made just before the first leases, or straddle the completion.
  if ((!table.version && !table.leases.empty()) || (!tables.is_single() && looks_single(table, tables.stored_status())))
    table = co_await tables.scan();
  for (const char* key : {metadata::VersionMigration::key(), metadata::TableMigration::key()}) {
    if (table.malformed.contains(key)) throw Error(Errc::conflict, table.malformed.at(key));
  }

  if (tables.is_single()) {
    co_await check_single_table(tables, table, settings);
    if (!settings.create_three_tables || looks_single(table, TableStatus::unknown)) co_return table;
    co_await metadata::ensure_table(tables.in_coordinator_table(), {});
    co_await tables.detect_layout();
    table = co_await tables.scan();
  }
  check_three_tables(tables, table, settings);
  if (!settings.migrate_to_single_table) co_await metadata::ensure_table(tables.in_metrics_table(), {});
  co_return table;
}

Task<ClientVersion> choose_version(Tables& tables, const TableContents& table, const Settings& settings) {
  if (table.version) {
    const bool finalizes =
        table.version->state == ClientVersion::with_rollback && settings.version_config == VersionConfig::v3;
    co_return finalizes ? ClientVersion::final : table.version->state;
  }
  if (settings.version_config == VersionConfig::phase_1) co_return ClientVersion::init;
  const bool has_strangers = std::ranges::any_of(table.leases, is_foreign);
  if (settings.version_config == VersionConfig::compatible_with_2x) {
    // With one table, the item that begins the upgrade would break every 2.x worker. The leader adds it once they have
    // gone.
    co_return !table.leases.empty() && tables.is_single() ? ClientVersion::init : ClientVersion::upgrade_from_2x;
  }

  constexpr std::string_view run_beside =
      "to run beside it, set clientVersionConfig=CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X";
  const bool is_owned = std::ranges::any_of(table.leases, [](const Lease& lease) { return !lease.owner.empty(); });
  if (is_owned && settings.version_config == VersionConfig::detect) {
    throw Error(Errc::conflict, fmt::format("table '{}' belongs to a KCL 2.x application", tables.name()),
                fmt::format("{}; if it has stopped for good, set it to CLIENT_VERSION_CONFIG_3X", run_beside));
  }
  if (has_strangers) {
    const std::string stranger = co_await find_live_stranger(tables, table, settings);
    if (!stranger.empty())
      throw Error(Errc::conflict, fmt::format("{} is running on table '{}' as KCL 2.x does", stranger, tables.name()),
                  std::string(run_beside));
  }
  co_return ClientVersion::final;
}

}  // namespace tailrace::migration
