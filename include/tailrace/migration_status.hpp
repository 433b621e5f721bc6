// How far an application has come from KCL 2.x to 3.x (docs/upgrade.md), and from three tables to one
// (docs/migration.md).
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/position.hpp"

namespace tailrace::admin {

/// What is to be done next. docs/migration.md explains each. Later releases may add some, so store the name.
enum class NextStep {
  none,
  cleanup,
  wait,
  migrate_offline,
  deploy_phase_1,
  deploy_phase_2,
  begin_upgrade,
  finish_upgrade,
  roll_forward,
  mend_tables,
};

/// The stable code, such as `deploy_phase_2`.
std::string_view name_of(NextStep step);

struct MigrationStatus {
  /// Which worker or tool stored a state, and when.
  struct Change {
    std::string by{};
    Timestamp at{};
  };

  bool single_table() const { return table_migration == "COMPLETE"; }

  /// How far the upgrade from KCL 2.x has come, in KCL's words. `3X` is the end.
  std::string client_version{};
  /// `UNKNOWN`, `INIT`, `DEPLOYED` or `PENDING` with three tables, and `COMPLETE` with one. It is also `UNKNOWN` if
  /// the tables contradict each other or the settings, and `blockers` then says how.
  std::string table_migration{};
  /// Nothing if `table_migration` is not a stored state, as in an application that began with one table.
  std::optional<Change> last_change{};
  /// Nothing unless a bake is running.
  std::optional<std::chrono::seconds> bake_left{};
  /// Each stop of the second bake after which it began again, newest first, as far as the stored history goes.
  std::vector<Change> bake_restarts{};
  /// A Java worker restarts the bake when it becomes the leader.
  bool leader_is_java = false;
  /// The phase of each active worker and lease owner, by its id: 1, 2, or 0 before phase 1.
  std::map<std::string, int> worker_phases{};
  /// What holds the next step up, and that step. Both are sentences for people.
  std::vector<std::string> blockers{};
  std::string next_step{};
  /// That step, for scripts.
  NextStep next_step_code = NextStep::mend_tables;
  std::string application{};
};

/// One line, as `tailrace migrate status --json` prints it.
std::string to_json(const MigrationStatus& status);

}  // namespace tailrace::admin
