#pragma once

#include "fleet/migration/table_plan.hpp"
#include "tailrace/error.hpp"

namespace tailrace::migration {

/// Where an application's migrations stand, for its operator.
struct Briefing {
  fleet::TableStatus status = fleet::TableStatus::unknown;
  std::map<std::string, Phase> workers{};
  std::optional<WallTime> bake_end{};
  /// Each stop of the second bake after which it began again, newest first, as far as the stored history goes.
  std::vector<fleet::Transition<fleet::TableStatus>> restarts{};
  std::vector<std::string> blockers{};
  std::string next_step{};
};

Briefing brief(const fleet::TableContents& table, fleet::TableStatus status, bool old_tables_exist, WallTime now,
               const Settings& settings);
/// For tables that contradict each other or the settings, of which nothing else can be said.
Briefing brief_on(const Error& contradiction);

}  // namespace tailrace::migration
