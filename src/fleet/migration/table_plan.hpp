#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/settings/settings.hpp"
#include "fleet/store/items.hpp"

/// The decisions of the migration from three tables to one. The leader acts on them, and `migrate status` shows them.
namespace tailrace::migration {

enum class Phase {
  /// KCL 3.0-3.4, or a lease owner that does not report.
  before,
  /// It understands the single table.
  one,
  /// It writes to the single table.
  two,
};

/// Whether the fleet meets a condition. Missing evidence only holds a step up; contrary evidence also ends a bake.
struct Condition {
  std::vector<std::string> contrary{};
  std::vector<std::string> missing{};

  bool holds() const { return contrary.empty() && missing.empty(); }
  bool broken() const { return !contrary.empty(); }
};

struct Assessment {
  /// The active workers and the lease owners.
  std::map<std::string, Phase> workers;
  /// The lowest among lease owners, if there are any.
  std::optional<int> least_support;
  /// Every worker understands the single table.
  Condition supported;
  /// Every worker writes to it.
  Condition switched;
  /// The coordinator table's items that are still to be moved.
  std::vector<Item> to_move;
};

Assessment assess(const fleet::TableContents& table, WallTime now, Duration report_interval);

enum class Action {
  wait,
  begin_first_bake,
  abandon_first_bake,
  mark_deployed,
  move_items,
  begin_second_bake,
  complete
};

struct Step {
  Action action = Action::wait;
  std::string reason{};
};

/// What a leader does next. `phase_two` is its own `migrateAllEntitiesToLeaseTable`.
Step next_step(const fleet::TableContents& table, const Assessment& fleet, bool phase_two, WallTime now,
               const Settings& settings);

/// If a bake is running.
std::optional<WallTime> bake_end(const std::optional<fleet::TableMigration>& stored, const Settings& settings);

}  // namespace tailrace::migration
