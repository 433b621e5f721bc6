#include "admin/migration/offline.hpp"

#include <algorithm>
#include <limits>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "admin/checkpoints/backup.hpp"
#include "admin/checkpoints/file.hpp"
#include "admin/checkpoints/liveness.hpp"
#include "aws/dynamodb/attributes.hpp"
#include "aws/dynamodb/item_json.hpp"
#include "base/runtime/task_group.hpp"
#include "fleet/migration/item_move.hpp"
#include "fleet/migration/layout.hpp"
#include "fleet/migration/table_plan.hpp"
#include "fleet/store/schema.hpp"

namespace tailrace::admin {
namespace {

using fleet::ClientVersion;
using fleet::LeaderLock;
using fleet::TableContents;
using fleet::TableMigration;

/// KCL's own scripts sign their changes in this form.
constexpr const char* offline_tool = "KclMigrationTool-offline";
/// How long a fleet that starts after we have crashed waits for its leader.
constexpr Duration working_lock_duration = 60s;
constexpr std::chrono::milliseconds fence_duration{std::numeric_limits<int32_t>::max()};
constexpr size_t concurrent_releases = 8;

Error started_meanwhile(std::string_view who) {
  return {Errc::conflict, fmt::format("{} has started meanwhile, so the application keeps its three tables", who),
          "stop every worker, and run the command again"};
}

bool is_version_item(const Item& item) { return fleet::key_in(item) == fleet::VersionMigration::key(); }

/// In the form that `aws dynamodb batch-write-item` takes.
std::string items_as_requests(fleet::Tables& tables, const TableContents& table) {
  JsonWriter out;
  const auto add = [&out](const fleet::CoordinatorStore& store, const std::vector<Item>& items) {
    if (items.empty()) return;
    out.objects(store.table().name(), items, [&](const Item& item) {
      dynamodb::write_item(out.key("PutRequest").begin_object().key("Item"), store.to_stored(item));
      out.end_object();
    });
  };
  out.begin_object();
  add(tables.in_coordinator_table(), table.in_coordinator_table);
  add(tables.in_lease_table(), table.in_lease_table);
  return out.end_object().take() + '\n';
}

}  // namespace

Task<std::vector<Item>> find_items_left_behind(fleet::Tables& tables, const TableContents& table) {
  std::vector<Item> items = co_await tables.in_coordinator_table().scan();
  std::erase_if(items, [&](const Item& item) {
    return dynamodb::find_text(item, "entityType") != "STREAM" ||
           std::ranges::contains(table.streams, fleet::key_in(item));
  });
  co_return items;
}

void OfflineMigration::check_movable() const {
  if (!has_assigning_leader(table_.client_version())) {
    throw Error(Errc::conflict, "its upgrade from KCL 2.x has not come far enough, and 2.x cannot run on one table",
                "see `tailrace migrate status`");
  }
  if (!table_.malformed.empty()) throw Error(Errc::conflict, table_.malformed.begin()->second);
  for (const Item& item : to_move_) {
    const std::string key = fleet::key_in(item);
    if (item.contains("entityType") && table_.find_lease(key) == nullptr && table_.find_worker(key) == nullptr)
      continue;
    throw Error(Errc::conflict,
                fmt::format("'{}' in '{}' is no item of KCL's, or has the key of a lease or a worker", key,
                            tables_.coordinator_name()),
                "delete it");
  }
}

// Java KCL 3 cannot run without the index. Moving items into a table of 2.x would break its every worker.
Task<> OfflineMigration::check_tables_belong_together() {
  if (!table_.stamp.stream.empty()) co_return;
  const std::optional<dynamodb::TableDescription> table = co_await tables_.in_lease_table().table().describe();
  if (fleet::find_owner_index(table) != nullptr) co_return;
  throw Error(Errc::conflict,
              fmt::format("'{}' has no owner index, so KCL 3 has not used it with '{}'", tables_.name(),
                          tables_.coordinator_name()),
              "check tableName");
}

Task<> OfflineMigration::plan() {
  table_ = co_await fleet::read_trusted_tables(tables_, settings_);
  was_complete_ = tables_.is_single();
  if (was_complete_) {
    to_move_ = co_await find_items_left_behind(tables_, table_);
    co_return;
  }
  const WallTime now = tables_.client().service_time();
  to_move_ = fleet::assess(table_, now, settings_.report_interval).to_move;
  check_movable();
  co_await check_tables_belong_together();

  TableContents of_workers = table_;
  if (table_.lock && table_.lock->owner == offline_tool) of_workers.lock.reset();
  silent_until_ =
      runtime_.now() + silence_needed(of_workers, now, settings_, tables_.pacer().capacity().limits_anything());
}

std::vector<std::string> OfflineMigration::steps() const {
  std::vector<std::string> steps;
  if (!was_complete_) {
    std::vector<std::string> active;
    for (const fleet::WorkerReport& report : table_.workers) {
      if (report.active(tables_.client().service_time(), settings_.report_interval)) active.push_back(report.id);
    }
    steps.push_back(active.empty()
                        ? "make sure that no worker lives"
                        : fmt::format("make sure that no worker lives, though {} reported lately", active.front()));
    steps.emplace_back("save a backup, take the leader lock, and free the leases");
    if (table_.client_version() != ClientVersion::final) steps.emplace_back("make the upgrade from KCL 2.x final");
  }
  if (!to_move_.empty()) {
    steps.push_back(fmt::format("move {} item{} from '{}' to '{}'", to_move_.size(), to_move_.size() > 1 ? "s" : "",
                                tables_.coordinator_name(), tables_.name()));
  }
  if (!was_complete_) steps.emplace_back("set the migration to COMPLETE");
  return steps;
}

void OfflineMigration::save_backups(const std::string& folder) const {
  const WallTime now = tables_.client().service_time();
  const auto save = [&](std::string_view what, const std::string& text) {
    return save_backup_file(folder, dated_name(tables_.name(), what, now, "json"), text);
  };
  std::vector paths{save("items", items_as_requests(tables_, table_))};
  if (!table_.leases.empty())
    paths.push_back(
        save("checkpoints", export_checkpoints(table_, streams_of(table_, "", catalog_), tables_.application(), now)));
  log_.info("{}: saved {}", tables_.application(), fmt::join(paths, " and "));
}

Task<LeaderLock> OfflineMigration::take_lock() {
  const LeaderLock mine{offline_tool, working_lock_duration, runtime_.random_uuid()};
  const fleet::LockResult result = co_await tables_.in_coordinator_table().take_lock(table_.lock, mine, {});
  if (result.outcome == fleet::WriteOutcome::applied || (result.lock && result.lock->version == mine.version))
    co_return mine;
  throw started_meanwhile(result.lock ? result.lock->owner : "a worker");
}

Task<TableContents> OfflineMigration::expect_no_newcomer(const LeaderLock& lock) {
  TableContents table = co_await tables_.scan();
  for (const fleet::WorkerReport& report : table.workers) {
    const fleet::WorkerReport* before = table_.find_worker(report.id);
    if (before == nullptr || before->time != report.time) throw started_meanwhile(report.id);
  }
  for (const fleet::Lease& lease : table.leases) {
    if (!lease.holder().empty()) throw started_meanwhile(lease.holder());
  }
  if (tables_.is_single() || !table.version || !table.lock || table.lock->version != lock.version)
    throw started_meanwhile("a worker or another migration");
  co_return table;
}

Task<> OfflineMigration::complete(const TableContents& table, LeaderLock lock) {
  const fleet::CoordinatorStore& old_home = tables_.in_coordinator_table();
  const WallTime now = tables_.client().service_time();
  const fleet::Transition<fleet::TableStatus> change{fleet::TableStatus::complete, offline_tool, now};
  const Item status = (table.migration ? table.migration->then(change) : TableMigration::first(change)).item;
  dynamodb::Expressions as_seen{.condition = "attribute_not_exists(#tm)"};
  if (table.migration) as_seen = {.condition = "#mts = :at", .values = {{":at", table.migration->item.at("mts")}}};

  dynamodb::Transaction transaction(tables_.client());
  transaction.put(old_home.table(),
                  old_home.to_stored(fleet::item_of({offline_tool, fence_duration, runtime_.random_uuid()})),
                  {.condition = "#recordVersionNumber = :mine", .values = {{":mine", lock.version}}});
  transaction.put(old_home.table(), old_home.to_stored(status), as_seen);
  transaction.put(tables_.in_lease_table().table(), status, {.condition = "attribute_not_exists(#leaseKey)"});
  // What does not fit is stream info, which a leader would write again.
  std::vector<Item> items = fleet::assess(table, now, settings_.report_interval).to_move;
  std::ranges::stable_partition(items, is_version_item);
  fleet::add_moves(transaction, std::span(items).first(std::min(items.size(), fleet::items_per_move)), old_home,
                   tables_.in_lease_table(), table.in_lease_table);
  if ((co_await transaction.commit()).applied) co_return;
  co_await tables_.read_layout();
  if (!tables_.is_single())
    throw Error(Errc::conflict, "the tables were changed or throttled meanwhile, so there are still three",
                "run the command again");
}

Task<> OfflineMigration::fence_and_complete(LeaderLock lock) {
  // A Java worker that starts under an earlier id would resume that one's leases without asking a leader.
  const auto release = [this](const fleet::Lease& lease) -> Task<> {
    if (!lease.holder().empty()) co_await tables_.leases().assign_if_silent(lease, "");
  };
  co_await for_each_concurrently(runtime_, table_.leases, concurrent_releases, release);
  TableContents table = co_await expect_no_newcomer(lock);
  if (table.client_version() != ClientVersion::final) {
    const fleet::Transition<ClientVersion> change{ClientVersion::final, offline_tool, tables_.client().service_time()};
    co_await tables_.version_home(table).change_state(*table.version, change);
    table = co_await expect_no_newcomer(lock);
    if (table.client_version() != ClientVersion::final) throw started_meanwhile("a rollback");
  }
  co_await complete(table, lock);
}

Task<> OfflineMigration::move_the_rest() {
  co_await tables_.read_layout();
  const TableContents table = co_await tables_.scan();
  const std::vector<Item> items = co_await find_items_left_behind(tables_, table);
  for (const auto batch : items | std::views::chunk(fleet::items_per_move)) {
    dynamodb::Transaction transaction(tables_.client());
    fleet::add_moves(transaction, batch, tables_.in_coordinator_table(), tables_.in_lease_table(), {});
    if (!(co_await transaction.commit()).applied)
      throw Error(Errc::conflict, "it has one table, but some stream info could not be moved", "run the command again");
  }
}

Task<> OfflineMigration::apply(std::string backup_folder) {
  if (was_complete_) co_return co_await move_the_rest();
  co_await expect_no_workers(tables_, table_, silent_until_, settings_);
  save_backups(backup_folder);

  const LeaderLock lock = co_await take_lock();
  if (const Result<> moved = co_await attempt(fence_and_complete(lock)); !moved) {
    // If the transaction has landed after all, the lock has another version, and stays.
    co_await attempt(tables_.in_coordinator_table().delete_lock(lock.version, lock.version, {}));
    throw Error(moved.error());
  }
  co_await move_the_rest();

  const TableContents old = fleet::parse_items({}, {}, co_await tables_.in_metrics_table().scan());
  for (const fleet::WorkerReport& report : old.workers) {
    const fleet::WorkerReport* before = table_.find_worker(report.id);
    if (!report.native && (before == nullptr || before->time < report.time))
      log_.warning("{}: {} started during the move, and gets no leases until it is restarted on KCL 3.5",
                   tables_.application(), report.id);
  }
}

}  // namespace tailrace::admin
