// The decisions of the migration from three tables to one. The leader acts on them, and `migrate status` shows them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/settings/settings.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::fleet {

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
  /// The lowest support code among lease owners, if there are any.
  std::optional<int> least_support;
  /// Every worker understands the single table.
  Condition supported;
  /// Every worker writes to it.
  Condition switched;
  /// The coordinator table's items that are still to be moved.
  std::vector<Item> to_move;
};

Assessment assess(const TableContents& table, WallTime now, Duration report_interval);

enum class Action { begin_first_bake, abandon_first_bake, mark_deployed, move_items, begin_second_bake, complete };

struct Step {
  Action action;
  std::string reason;
};

/// What a leader does next, or nothing if it must wait. `phase_two` is its own `migrateAllEntitiesToLeaseTable`.
std::optional<Step> next_step(const TableContents& table, const Assessment& fleet, bool phase_two, WallTime now,
                              const Settings& settings);

/// When the running bake ends, if there is one. A bake is the time for which the fleet must stay ready for a step.
std::optional<WallTime> bake_end(const std::optional<TableMigration>& stored, const Settings& settings);

}  // namespace tailrace::fleet
