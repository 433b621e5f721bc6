// An operator's side of the two migrations, from KCL 2.x and from three tables to one. The workers carry the
// migrations out (fleet/migration). This folder shows how far they have come, and rolls back, resumes or cleans up.
//
// Each operation is planned from what is stored, so one that was interrupted can be run again. Planning writes nothing,
// and throws `Errc::conflict` if the operation is not safe now.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "fleet/store/tables.hpp"
#include "tailrace/migration_status.hpp"

namespace tailrace::admin {

/// It only reads. Tables that contradict each other or the settings are reported as a blocker, not thrown.
Task<MigrationStatus> read_migration_status(fleet::Tables& tables, const Settings& settings);

/// For tables that do not contradict each other.
MigrationStatus migration_status_of(const fleet::TableContents& table, fleet::TableStatus stored, bool old_tables_exist,
                                    WallTime now, const Settings& settings);

/// A sentence for each worker that goes on reporting to the old table after the move, as one of KCL 3.0-3.4 does.
std::vector<std::string> describe_stranded_workers(const fleet::TableContents& table, const fleet::TableContents& old,
                                                   WallTime now, const Settings& settings);

struct MigrationSteps {
  struct Step {
    std::string description;
    std::function<Task<>()> run;
  };

  /// In order. They refer to the Tables that they were planned on.
  std::vector<Step> steps;
  /// What to do afterwards.
  std::string advice;
};

Task<MigrationSteps> plan_cleanup(fleet::Tables& tables, const Settings& settings);
/// Of whichever migration is under way. `to_2x` also removes the last item that KCL 2.x cannot read.
Task<MigrationSteps> plan_rollback(fleet::Tables& tables, const Settings& settings, bool to_2x);
Task<MigrationSteps> plan_roll_forward(fleet::Tables& tables, const Settings& settings);

}  // namespace tailrace::admin
