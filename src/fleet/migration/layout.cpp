#include "fleet/migration/layout.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/attributes.hpp"

namespace tailrace::fleet {
namespace {

constexpr Duration lock_poll_interval = 250ms;

bool has_item(const TableContents& table, std::string_view key) {
  return find_item(table.in_lease_table, key) != nullptr;
}

std::string coordinator_named_in(const std::vector<Item>& items) {
  const Item* version = find_item(items, VersionMigration::key());
  return version != nullptr ? dynamodb::find_text(*version, coordinator_attribute) : "";
}

Error misnamed(Tables& tables, const std::string& real_name) {
  return {Errc::conflict,
          fmt::format("the fleet's coordinator table is '{}', not '{}', so it could have two leaders", real_name,
                      tables.coordinator_name()),
          fmt::format("correct coordinatorStateTableName to '{}'", real_name)};
}

/// Either table can be the wrong one. Advice to delete the real coordinator table would do the most harm, so where the
/// items do not tell, the remedy gives both cases.
Error in_both_formats(Tables& tables, const TableContents& table) {
  const std::string& coordinator = tables.coordinator_name();
  const std::string stamped = coordinator_named_in(table.in_lease_table);
  if (!stamped.empty() && stamped != coordinator) return misnamed(tables, stamped);

  const std::string cause = fmt::format(
      "table '{}' has items of the single-table format, yet '{}' exists, so the fleet could have two leaders",
      tables.name(), coordinator);
  const std::string if_single =
      fmt::format("stop any KCL 3.0-3.4 worker, which recreates it, and delete '{}'", coordinator);
  const std::string if_three = fmt::format(
      "stop any worker that lacks the fleet's coordinatorStateTableName, and remove the {} from '{}'",
      tables.stored_status() >= TableStatus::deployed ? "item 'Leader'" : "items that are not leases", tables.name());
  if (has_item(table, TableMigration::key()) || table.in_coordinator_table.empty())
    return {Errc::conflict, cause, if_single};
  if (tables.stored_status() >= TableStatus::deployed || !coordinator_named_in(table.in_coordinator_table).empty())
    return {Errc::conflict, cause, if_three};
  return {Errc::conflict, cause,
          fmt::format("if the application has three tables, {}; only if it has one, {}", if_three, if_single)};
}

Task<bool> has_table(Tables& tables, std::string name) {
  dynamodb::Table table(tables.client(), std::move(name));
  co_return (co_await table.describe()).has_value();
}

/// A worker that goes on renewing while nobody takes the lock, or an empty string. A fleet that has stopped shows no
/// renewal, and one whose leader has just left soon shows a lock.
Task<std::string> find_worker_renewing_without_lock(Tables& tables, TableContents before, Duration failover_time) {
  Runtime& runtime = tables.client().runtime();
  std::string renewer;
  co_await tables.describe_capacity();
  for (int half = 0; half < 2; ++half) {
    for (const Instant end = runtime.now() + failover_time / 2; runtime.now() < end;) {
      co_await runtime.sleep(std::max(lock_poll_interval, tables.pacer().pause_after({.leases = 1})));
      if (co_await tables.in_lease_table().get(lock_key)) co_return "";
    }
    TableContents after = co_await tables.scan();
    renewer = renewer_between(before, after);
    if (renewer.empty()) break;
    before = std::move(after);
  }
  co_return renewer;
}

/// A worker that seems to keep its lock in another table, or an empty string. In the second bake, the reports and
/// `Migration3.0` are in the lease table already, and only the lock is elsewhere.
Task<std::string> find_three_table_worker(Tables& tables, const TableContents& table, const Settings& settings) {
  const auto is_active = [&](const WorkerReport& report) {
    return report.active(tables.client().service_time(), settings.report_interval);
  };
  if (co_await tables.in_metrics_table().table().describe()) {
    const std::vector<Item> old_reports = co_await tables.in_metrics_table().scan();
    std::vector<WorkerReport> reports = parse_items({}, {}, old_reports).workers;
    reports.append_range(table.workers);
    if (const auto found = std::ranges::find_if(reports, is_active); found != reports.end()) co_return found->id;
  }
  // Had one of our workers seen three tables, its stamp would say so.
  const bool known_to_be_single = !table.stamp.stream.empty() && coordinator_named_in(table.in_lease_table).empty();
  const bool may_be_running = std::ranges::any_of(table.leases, [&](const Lease& lease) {
    const WorkerReport* report = table.find_worker(lease.owner);
    return report != nullptr && is_active(*report);
  });
  if (known_to_be_single || !may_be_running) co_return "";
  co_return co_await find_worker_renewing_without_lock(tables, table, settings.failover_time);
}

/// The coordinator table may be missing only because its name is wrong, or because it was deleted too soon.
Task<std::optional<Error>> find_sign_of_three_tables(Tables& tables, const TableContents& table,
                                                     const Settings& settings) {
  if (has_item(table, TableMigration::key())) co_return std::nullopt;
  const std::string stamped = coordinator_named_in(table.in_lease_table);
  if (!stamped.empty() && co_await has_table(tables, stamped)) co_return misnamed(tables, stamped);
  if (table.leases.empty() || has_item(table, lock_key)) co_return std::nullopt;
  const std::string usual = default_coordinator_table(tables.application());
  if (usual != tables.coordinator_name() && co_await has_table(tables, usual)) co_return misnamed(tables, usual);

  const bool has_no_lock_yet = table.version && table.version->state != ClientVersion::final;
  if (has_no_lock_yet) co_return std::nullopt;
  const std::string worker = co_await find_three_table_worker(tables, table, settings);
  if (worker.empty()) co_return std::nullopt;
  co_return Error(
      Errc::conflict,
      fmt::format("{} works with three tables, but there is no table '{}'", worker, tables.coordinator_name()),
      "set coordinatorStateTableName to the fleet's coordinator table");
}

}  // namespace

bool looks_single(const TableContents& table, TableStatus stored) {
  return has_item(table, lock_key) || has_item(table, TableMigration::key()) ||
         (stored <= TableStatus::init && has_item(table, VersionMigration::key()));
}

Task<TableContents> read_tables(Tables& tables) {
  co_await tables.detect_layout();
  TableContents table = co_await tables.scan();
  // A scan is not a snapshot. It can pass the place of `Migration3.0` just before a new fleet creates it, and then find
  // that fleet's leases, which looks like KCL 2.x. Or it can read the coordinator table before the migration completes
  // and the lease table after, which looks like both layouts at once. A second scan sees neither.
  if ((!table.version && !table.leases.empty()) || (!tables.is_single() && looks_single(table, tables.stored_status())))
    table = co_await tables.scan();
  co_return table;
}

Task<std::optional<Error>> find_contradiction(Tables& tables, const TableContents& table, const Settings& settings) {
  for (const char* key : {VersionMigration::key(), TableMigration::key()}) {
    if (table.malformed.contains(key)) co_return Error(Errc::conflict, table.malformed.at(key));
  }
  if (tables.is_single()) co_return co_await find_sign_of_three_tables(tables, table, settings);
  if (looks_single(table, tables.stored_status())) co_return in_both_formats(tables, table);
  co_return std::nullopt;
}

Task<TableContents> read_trusted_tables(Tables& tables, const Settings& settings) {
  TableContents table = co_await read_tables(tables);
  const std::optional<Error> contradiction = co_await find_contradiction(tables, table, settings);
  if (contradiction) throw Error(*contradiction);
  co_return table;
}

std::string renewer_between(const TableContents& before, const TableContents& after) {
  for (const Lease& lease : after.leases) {
    const Lease* earlier = before.find_lease(lease.key);
    if (!lease.owner.empty() && earlier != nullptr && earlier->counter != lease.counter) return lease.owner;
  }
  return "";
}

}  // namespace tailrace::fleet
