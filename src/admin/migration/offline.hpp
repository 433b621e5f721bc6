// Moves a stopped application from three tables to one, and leaves what KCL's own migration would have after its bakes.
//
// The point of no return is a single transaction, so a crash leaves either three tables that any version can run on, or
// one. Before it we take the leader lock and free every lease. A worker that starts meanwhile then has nothing to read
// and nobody to give it a lease, so no two fleets can ever read under two locks. The transaction makes our lock in the
// old table last for weeks: KCL 3.5 and our workers no longer look at it, and it keeps 3.0-3.4 from leading.
#pragma once

#include <string>
#include <vector>

#include "base/logger.hpp"
#include "fleet/store/tables.hpp"
#include "source/source.hpp"

namespace tailrace::admin {

/// Once the migration is complete: the stream info that an interrupted run has not moved yet.
Task<std::vector<Item>> find_items_left_behind(fleet::Tables& tables, const fleet::TableContents& table);

class OfflineMigration {
 public:
  OfflineMigration(fleet::Tables& tables, const source::Catalog& catalog, const Settings& settings, Logger log)
      : tables_(tables), catalog_(catalog), settings_(settings), log_(std::move(log)) {}

  /// It only reads. Throws `Errc::conflict` if the application cannot be moved.
  Task<> plan();
  /// Sentences, in order. Empty if there is nothing to do.
  std::vector<std::string> steps() const;

  /// The wait for signs of life counts from `plan`. `backup_folder` is by default the current one.
  Task<> apply(std::string backup_folder);

 private:
  void check_movable() const;
  Task<> check_tables_belong_together();
  void save_backups(const std::string& folder) const;
  Task<fleet::LeaderLock> take_lock();
  Task<> fence_and_complete(fleet::LeaderLock lock);
  Task<fleet::TableContents> expect_no_newcomer(const fleet::LeaderLock& lock);
  Task<> complete(const fleet::TableContents& table, fleet::LeaderLock lock);
  Task<> move_the_rest();

  fleet::Tables& tables_;
  Runtime& runtime_ = tables_.client().runtime();
  const source::Catalog& catalog_;
  const Settings& settings_;
  Logger log_;
  fleet::TableContents table_;
  bool was_complete_ = false;
  std::vector<Item> to_move_;
  Instant silent_until_;
};

}  // namespace tailrace::admin
