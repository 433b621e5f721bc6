#pragma once

#include "migration/table_plan.hpp"

namespace tailrace::migration {

/// Where an application's migrations stand, for its operator.
struct Briefing {
  metadata::TableStatus status = metadata::TableStatus::unknown;
  std::map<std::string, Phase> workers;
  std::optional<WallTime> bake_end;
  /// The times that the second bake was lost, newest first, as far as the stored history goes.
  std::vector<metadata::Transition<metadata::TableStatus>> restarts;
  std::vector<std::string> blockers;
  std::string next_step;
};

Briefing brief(const metadata::TableContents& table, metadata::TableStatus status, bool old_tables_exist, WallTime now,
               const Settings& settings);

}  // namespace tailrace::migration
