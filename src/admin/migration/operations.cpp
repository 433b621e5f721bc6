#include "admin/migration/operations.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "admin/migration/offline.hpp"
#include "aws/dynamodb/attributes.hpp"
#include "fleet/migration/item_move.hpp"
#include "fleet/migration/layout.hpp"
#include "fleet/store/schema.hpp"

namespace tailrace::admin {
namespace {

using fleet::ClientVersion;
using fleet::TableContents;
using fleet::Tables;
using fleet::TableStatus;
using fleet::WorkerReport;

/// A Java worker reads the table migration's status every 30 s, and ours every few.
constexpr auto java_notices_completion = 60s;
constexpr auto we_notice_completion = 10s;
/// A Java worker reads the client version every 60 s. KCL's own script waits this long.
constexpr auto workers_notice_rollback = 120s;

/// Null if there is no such table. Throws if the table of that name has another key, and so is somebody else's.
Task<dynamodb::Table*> find_old_table(fleet::CoordinatorStore& store, const char* setting) {
  const std::optional<dynamodb::TableDescription> found = co_await store.table().describe();
  if (found && (found->keys.partition_key != store.key_attribute() || !found->keys.sort_key.empty())) {
    throw Error(Errc::conflict,
                fmt::format("table '{}' is not one of the old tables: its key is not just {}", store.table().name(),
                            store.key_attribute()),
                fmt::format("correct {}", setting));
  }
  co_return found ? &store.table() : nullptr;
}

Error changed_meanwhile() { return {Errc::conflict, "a worker changed the table meanwhile", "run the command again"}; }

Task<> must_apply(Task<fleet::WriteOutcome> write) {
  if (co_await write != fleet::WriteOutcome::applied) throw changed_meanwhile();
}

std::vector<WorkerReport> reports_in_lease_table(const TableContents& table) {
  std::vector<WorkerReport> reports;
  for (const auto* list : {&table.workers, &table.superseded}) {
    std::ranges::copy_if(*list, std::back_inserter(reports), [](const WorkerReport& report) { return !report.legacy; });
  }
  return reports;
}

void remove_reports(MigrationSteps& plan, Tables& tables, const TableContents& table) {
  for (const WorkerReport& report : reports_in_lease_table(table)) {
    plan.steps.emplace_back(fmt::format("delete the report of {} from '{}'", report.id, tables.name()),
                            [&tables, report] { return tables.in_lease_table().delete_report(report, {}); });
  }
}

void change_version(MigrationSteps& plan, Tables& tables, const TableContents& table, ClientVersion version,
                    const char* by) {
  plan.steps.emplace_back(
      fmt::format("change the client version from {} to {}", name_of(table.version->state), name_of(version)),
      [=, &tables, &home = tables.version_home(table), seen = *table.version] {
        return must_apply(home.change_state(seen, {version, by, tables.client().service_time()}));
      });
}

/// The transaction fails once the migration is complete, when the lease table is the item's home for good.
Task<> move_back(Tables& tables, Item item, std::vector<Item> present) {
  const fleet::CoordinatorStore& to = tables.in_coordinator_table();
  dynamodb::Transaction transaction(tables.client());
  transaction.check(to.table(), to.key_of(fleet::TableMigration::key()),
                    {.condition = "attribute_not_exists(#tm) OR #tm <> :complete",
                     .values = {{":complete", "TABLE_MIGRATION_STATUS_COMPLETE"}}});
  fleet::add_moves(transaction, {&item, 1}, tables.in_lease_table(), to, present);
  if (!(co_await transaction.commit()).applied) throw changed_meanwhile();
}

/// The table is scanned again, because a worker in phase 2 may have started since the plan was made.
Task<> delete_status(Tables& tables) {
  const TableContents table = co_await tables.scan();
  if (tables.is_single() || !table.in_lease_table.empty() || !reports_in_lease_table(table).empty()) {
    throw Error(Errc::conflict, "a phase 2 worker has started meanwhile", "stop it, and run the command again");
  }
  if (table.migration) co_await must_apply(tables.in_coordinator_table().delete_status(*table.migration));
}

MigrationSteps roll_back_phase_two(Tables& tables, const TableContents& table, const Settings& settings) {
  if (tables.is_single())
    throw Error(Errc::conflict,
                fmt::format("'{}' has one table and works as KCL 3.x, which is final", tables.application()),
                "there is nothing to roll back");
  for (const WorkerReport& report : reports_in_lease_table(table)) {
    if (!report.active(tables.client().service_time(), settings.report_interval)) continue;
    throw Error(Errc::conflict, fmt::format("{} is in phase 2, or was until lately", report.id),
                fmt::format("deploy every worker without migrateAllEntitiesToLeaseTable, and wait {:.0f} s",
                            to_seconds(2 * settings.report_interval)));
  }

  MigrationSteps plan{.advice = "KCL 3.0-3.4 can run on this application. Phase 2 must wait for a whole first bake."};
  // This comes first. While the status is PENDING, a leader whose bake ends could complete the migration under us.
  if (tables.stored_status() == TableStatus::pending) {
    plan.steps.emplace_back("change the status from PENDING to DEPLOYED", [&tables, seen = *table.migration] {
      return must_apply(tables.in_coordinator_table().change_state(
          seen, {TableStatus::deployed, "KclMigrationTool-rollback", tables.client().service_time()}));
    });
  }
  for (const Item& item : table.in_lease_table) {
    plan.steps.emplace_back(
        fmt::format("move '{}' back to '{}'", dynamodb::find_text(item, "leaseKey"),
                    tables.in_coordinator_table().table().name()),
        [&tables, item, present = table.in_coordinator_table] { return move_back(tables, item, present); });
  }
  remove_reports(plan, tables, table);
  if (tables.stored_status() >= TableStatus::deployed)
    plan.steps.emplace_back("withdraw the status DEPLOYED", [&tables] { return delete_status(tables); });
  return plan;
}

Task<> delete_item(fleet::CoordinatorStore& store, std::string key) {
  co_await store.table().remove(store.key_of(key));
}

Task<MigrationSteps> finish_rollback_to_2x(Tables& tables, const TableContents& table, bool to_2x) {
  const WallTime settled = table.version->at + workers_notice_rollback;
  if (tables.client().service_time() < settled)
    co_return MigrationSteps{
        .advice = fmt::format("The workers may not all have noticed the rollback. Run this again after {}.",
                              format_time(settled))};

  MigrationSteps plan{.advice = "The fleet works as KCL 2.x does, and 2.x itself can run on it."};
  dynamodb::Table& lease_table = tables.in_lease_table().table();
  if (co_await fleet::describe_owner_index(lease_table))
    plan.steps.emplace_back("delete the owner index",
                            [&lease_table] { return fleet::delete_owner_index(lease_table); });
  remove_reports(plan, tables, table);
  for (const Item& item : table.in_lease_table) {
    const std::string key = dynamodb::find_text(item, "leaseKey");
    if (key == fleet::VersionMigration::key() && !to_2x) {
      plan.advice =
          "The fleet works as KCL 2.x does. Before 2.x itself can run, deploy every worker with "
          "CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X_PHASE1, and run this again with --to-2x.";
    } else {
      plan.steps.emplace_back(fmt::format("delete '{}' from '{}'", key, tables.name()),
                              [&tables, key] { return delete_item(tables.in_lease_table(), key); });
    }
  }
  co_return plan;
}

}  // namespace

Task<MigrationSteps> plan_cleanup(Tables& tables, const Settings& settings) {
  std::vector<dynamodb::Table*> old_tables;
  old_tables.push_back(co_await find_old_table(tables.in_metrics_table(), "workerMetricsTableName"));
  old_tables.push_back(co_await find_old_table(tables.in_coordinator_table(), "coordinatorStateTableName"));
  std::erase(old_tables, nullptr);
  const TableContents table = co_await fleet::read_trusted_tables(tables, settings);
  if (old_tables.empty()) co_return MigrationSteps{.advice = "The application has one table."};
  if (!tables.is_single() || !table.migration) {
    throw Error(Errc::conflict, "the migration is not COMPLETE, so the old tables are still needed",
                "see `tailrace migrate status`");
  }
  if (!(co_await find_items_left_behind(tables, table)).empty()) {
    throw Error(Errc::conflict,
                fmt::format("'{}' still has items that the lease table lacks", tables.coordinator_name()),
                "run `tailrace migrate offline` again, which moves them");
  }
  const WallTime now = tables.client().service_time();
  const TableContents old = fleet::parse_items({}, {}, co_await tables.in_metrics_table().scan());
  for (const WorkerReport& report : old.workers) {
    if (report.active(now, settings.report_interval))
      throw Error(Errc::conflict, fmt::format("{} still reports to the old metrics table", report.id),
                  "restart it on KCL 3.5 or Tailrace, and wait a minute");
  }
  for (const WorkerReport& report : table.workers) {
    const WallTime noticed = table.migration->at + (report.native ? we_notice_completion : java_notices_completion);
    if (now < noticed && report.active(now, settings.report_interval)) {
      throw Error(Errc::conflict, fmt::format("{} may not have noticed the completion yet", report.id),
                  "run this again after " + format_time(noticed));
    }
  }

  MigrationSteps plan{
      .advice = "The application has one table. Its workers still need dynamodb:DescribeTable on the old names."};
  for (dynamodb::Table* old_table : old_tables) {
    plan.steps.emplace_back(fmt::format("delete table '{}'", old_table->name()),
                            [old_table] { return fleet::delete_table(*old_table); });
  }
  co_return plan;
}

Task<MigrationSteps> plan_rollback(Tables& tables, const Settings& settings, bool to_2x) {
  const TableContents table = co_await fleet::read_trusted_tables(tables, settings);
  if (!table.version) co_return MigrationSteps{.advice = "The application has not begun to leave KCL 2.x."};
  if (table.version->state == ClientVersion::final) {
    if (to_2x) throw Error(Errc::conflict, "the upgrade from KCL 2.x is final, and cannot be rolled back");
    co_return roll_back_phase_two(tables, table, settings);
  }
  if (table.version->state == ClientVersion::rolled_back)
    co_return co_await finish_rollback_to_2x(tables, table, to_2x);
  MigrationSteps plan{.advice =
                          "Run this again in two minutes, when every worker has noticed, to remove what 3.x added."};
  change_version(plan, tables, table, ClientVersion::rolled_back, "KclMigrationTool-rollback");
  co_return plan;
}

Task<MigrationSteps> plan_roll_forward(Tables& tables, const Settings& settings) {
  const TableContents table = co_await fleet::read_trusted_tables(tables, settings);
  if (table.client_version() != ClientVersion::rolled_back)
    co_return MigrationSteps{.advice = "No upgrade from KCL 2.x has been rolled back."};
  MigrationSteps plan{.advice = "The workers resume the upgrade within two minutes."};
  change_version(plan, tables, table, ClientVersion::upgrade_from_2x, "KclMigrationTool-rollforward");
  co_return plan;
}

}  // namespace tailrace::admin
