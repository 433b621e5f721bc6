#include "fleet/migration/table_migrator.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "fleet/migration/item_move.hpp"

namespace tailrace::fleet {
namespace {

std::string_view describe(Action action) {
  switch (action) {
    case Action::begin_first_bake:
      return "is at INIT, and the first bake has begun";
    case Action::abandon_first_bake:
      return "has lost its first bake";
    case Action::mark_deployed:
      return "is at DEPLOYED";
    case Action::move_items:
      return "has moved the coordinator table's items";
    case Action::begin_second_bake:
      return "is at PENDING, and the second bake has begun";
    case Action::complete:
      return "is COMPLETE";
  }
  std::unreachable();
}

Task<WriteOutcome> commit(dynamodb::Transaction& transaction) { co_return outcome_of(co_await transaction.commit()); }

}  // namespace

void TableMigrator::publish(const Assessment& fleet) const {
  scope_.record("StatusOrdinal", std::to_underlying(tables_.stored_status()), "None");
  if (fleet.least_support)
    cloudwatch::Scope(metrics_, "WorkerMetrics").record("FleetMinSupportCode", *fleet.least_support, "None");
  if (tables_.is_single()) return;
  const auto phases = fleet.workers | std::views::values;
  scope_.count("PrePhase1Worker", std::ranges::count(phases, Phase::before));
  scope_.count("Phase1Worker", std::ranges::count(phases, Phase::one));
  scope_.count("Phase2Worker", std::ranges::count(phases, Phase::two));
}

Task<> TableMigrator::step(const TableContents& table, WallTime now) {
  if (tables_.is_single() && !metrics_.wants(MetricsLevel::summary)) co_return;
  const Assessment fleet = assess(table, now, settings_.report_interval);
  publish(fleet);
  if (tables_.is_single()) co_return;
  const std::optional<Step> next = next_step(table, fleet, settings_.migrate_to_single_table, now, settings_);
  if (!next) co_return last_failure_.clear();
  const Result<WriteOutcome> done = co_await attempt(carry_out(next->action, table, fleet, now));
  if (done == WriteOutcome::applied)
    log_.info("the migration to one table {}: {}", describe(next->action), next->reason);
  const std::string failure = done ? "" : done.error().what();
  if (std::exchange(last_failure_, failure) != failure && !done)
    log_.error("the migration to one table is held up: {}", failure);
}

Task<WriteOutcome> TableMigrator::counting_faults(std::string_view metric, Task<WriteOutcome> write) {
  const Result<WriteOutcome> result = co_await attempt(std::move(write));
  scope_.count(metric, result != WriteOutcome::applied);
  if (!result) throw result.error();
  co_return *result;
}

Task<WriteOutcome> TableMigrator::carry_out(Action action, const TableContents& table, const Assessment& fleet,
                                            WallTime now) {
  CoordinatorStore& store = tables_.in_coordinator_table();
  const auto change_to = [&](TableStatus status) {
    return counting_faults("WriteFault", store.change_state(*table.migration, {status, worker_id_, now}));
  };
  switch (action) {
    case Action::begin_first_bake:
      return counting_faults("WriteFault",
                             store.create(TableMigration::first({TableStatus::init, worker_id_, now}).item));
    case Action::abandon_first_bake:
      return counting_faults("DeleteFault", store.delete_status(*table.migration));
    case Action::mark_deployed:
      return change_to(TableStatus::deployed);
    case Action::move_items:
      return move_items(table, fleet);
    case Action::begin_second_bake:
      return change_to(TableStatus::pending);
    case Action::complete:
      return counting_faults("CompletionFault", complete(*table.migration, now));
  }
  std::unreachable();
}

// This worker may have lost the lock without knowing it yet, so each transaction checks the lock itself, as Java's do.
dynamodb::Transaction TableMigrator::begin_as_leader() {
  const CoordinatorStore& store = tables_.in_coordinator_table();
  dynamodb::Transaction transaction(store.table().client());
  transaction.check(store.table(), store.key_of(lock_key),
                    {.condition = "#ownerName = :me", .values = {{":me", worker_id_}}});
  return transaction;
}

Task<WriteOutcome> TableMigrator::move_items(const TableContents& table, const Assessment& fleet) {
  const Instant started = metrics_.runtime().now();
  const CoordinatorStore& from = tables_.in_coordinator_table();
  Result<WriteOutcome> moved = WriteOutcome::applied;
  size_t batches = 0;
  for (const auto batch : fleet.to_move | std::views::chunk(items_per_move)) {
    dynamodb::Transaction transaction = begin_as_leader();
    // A delayed move could land after an operator has moved the items back. A rollback changes the status item, so
    // this check then fails.
    transaction.check(from.table(), from.key_of(TableMigration::key()),
                      {.condition = "#mts = :at", .values = {{":at", table.migration->item.at("mts")}}});
    add_moves(transaction, batch, from, tables_.in_lease_table(), table.in_lease_table);
    moved = co_await attempt(commit(transaction));
    if (moved != WriteOutcome::applied) break;
    ++batches;
  }
  const cloudwatch::Scope scope(metrics_, "TableMigrationAsyncMove");
  scope.outcome("", moved == WriteOutcome::applied, started);
  scope.count("BatchCount", batches);
  if (!moved) throw moved.error();
  co_return *moved;
}

Task<WriteOutcome> TableMigrator::complete(const TableMigration& pending, WallTime now) {
  const CoordinatorStore& old_home = tables_.in_coordinator_table();
  const Item completed = pending.then({TableStatus::complete, worker_id_, now}).item;
  dynamodb::Transaction transaction = begin_as_leader();
  transaction.put(tables_.in_lease_table().table(), completed, {.condition = "attribute_not_exists(#leaseKey)"});
  transaction.put(old_home.table(), old_home.to_stored(completed),
                  {.condition = "#tm = :seen AND #mts = :at",
                   .values = {{":seen", pending.item.at("tm")}, {":at", pending.item.at("mts")}}});
  co_return co_await commit(transaction);
}

}  // namespace tailrace::fleet
