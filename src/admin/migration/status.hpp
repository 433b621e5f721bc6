// An operator's side of the two migrations, from KCL 2.x and from three tables to one. The workers carry the
// migrations out (fleet/migration). This folder shows how far they have come, and rolls back, resumes or cleans up.
#pragma once

#include "fleet/store/tables.hpp"
#include "tailrace/migration_status.hpp"

namespace tailrace::admin {

/// It only reads. Tables that contradict each other or the settings are reported as a blocker, not thrown.
Task<MigrationStatus> read_migration_status(fleet::Tables& tables, const Settings& settings);

}  // namespace tailrace::admin
