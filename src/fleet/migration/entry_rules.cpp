#include "fleet/migration/entry_rules.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "fleet/migration/layout.hpp"
#include "fleet/migration/table_plan.hpp"
#include "fleet/store/schema.hpp"

namespace tailrace::migration {
namespace {

using fleet::ClientVersion;
using fleet::Lease;
using fleet::TableContents;
using fleet::Tables;
using fleet::TableStatus;

/// From the lease table alone, a three-table fleet whose other tables have names of their own looks like one of 2.x.
constexpr std::string_view remedy_for_2x =
    "if it is a 3.x fleet after all, set its coordinatorStateTableName and workerMetricsTableName; to run beside "
    "2.x, set clientVersionConfig=CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X";

bool looks_like_kcl_2x(const TableContents& table) {
  return !table.version && std::ranges::any_of(table.leases, [](const Lease& lease) { return !lease.owner.empty(); });
}

void check_phase_two(Tables& tables, const TableContents& table, const Settings& settings) {
  if (tables.stored_status() < TableStatus::deployed) {
    throw Error(Errc::conflict, "migrateAllEntitiesToLeaseTable is set, but the migration has not reached DEPLOYED",
                "run without it until `tailrace migrate status` says to set it");
  }
  const Assessment fleet = assess(table, tables.client().service_time(), settings.report_interval);
  if (fleet.supported.broken()) {
    throw Error(Errc::conflict,
                fmt::format("phase 2 would break a running worker: {}", fleet.supported.contrary.front()),
                "upgrade or stop it first");
  }
}

/// Watches for a failover time, and returns a worker that renewed a lease meanwhile though no version is stored.
Task<std::string> find_live_owner(Tables& tables, const TableContents& before, const Settings& settings) {
  co_await tables.client().runtime().sleep(settings.failover_time);
  const TableContents after = co_await tables.scan();
  co_return after.version ? "" : renewer_between(before, after);
}

}  // namespace

Task<TableContents> open_tables(Tables& tables, const Settings& settings) {
  const bool may_meet_2x = settings.version_config == VersionConfig::phase_1;
  // The worker tries again until its start-up time is over, and says in its log what it waits for.
  const Duration patience = std::min<Duration>(settings.startup_timeout, 5s);
  co_await fleet::ensure_table(
      tables.in_lease_table(),
      {.wanted = settings.lease_table, .with_owner_index = !may_meet_2x, .patience = patience});
  TableContents table = co_await read_trusted_tables(tables, settings);
  if (tables.is_single()) {
    if (!settings.create_three_tables || looks_single(table, TableStatus::unknown)) co_return table;
    co_await fleet::ensure_table(tables.in_coordinator_table(),
                                 {.wanted = settings.coordinator_table, .patience = patience});
    table = co_await read_trusted_tables(tables, settings);
  } else if (settings.coordinator_table.point_in_time_recovery) {
    co_await fleet::enable_recovery(tables.in_coordinator_table().table(), patience);
  }
  if (settings.migrate_to_single_table) {
    check_phase_two(tables, table, settings);
  } else {
    co_await fleet::ensure_table(tables.in_metrics_table(), {.wanted = settings.metrics_table, .patience = patience});
  }
  co_return table;
}

void refuse_unexpected_kcl_2x(const std::string& table_name, const TableContents& table, const Settings& settings) {
  if (settings.version_config != VersionConfig::detect || !looks_like_kcl_2x(table)) return;
  throw Error(Errc::conflict, fmt::format("table '{}' belongs to a KCL 2.x application", table_name),
              fmt::format("{}; if 2.x has stopped for good, set it to CLIENT_VERSION_CONFIG_3X", remedy_for_2x));
}

Task<ClientVersion> choose_version(Tables& tables, const TableContents& table, const Settings& settings) {
  if (table.version) {
    const bool finalizes =
        table.version->state == ClientVersion::with_rollback && settings.version_config == VersionConfig::v3;
    co_return finalizes ? ClientVersion::final : table.version->state;
  }
  if (settings.version_config == VersionConfig::phase_1) co_return ClientVersion::init;
  if (settings.version_config == VersionConfig::compatible_with_2x) {
    // With one table, the item that begins the upgrade would break every 2.x worker. The leader adds it once they have
    // gone.
    co_return !table.leases.empty() && tables.is_single() ? ClientVersion::init : ClientVersion::upgrade_from_2x;
  }

  if (!looks_like_kcl_2x(table)) co_return ClientVersion::final;
  refuse_unexpected_kcl_2x(tables.name(), table, settings);
  const std::string owner = co_await find_live_owner(tables, table, settings);
  if (!owner.empty()) {
    throw Error(Errc::conflict, fmt::format("{} is running on table '{}' as KCL 2.x does", owner, tables.name()),
                std::string(remedy_for_2x));
  }
  co_return ClientVersion::final;
}

}  // namespace tailrace::migration
