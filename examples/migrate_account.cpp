// Moves each stopped application of the region from three tables to one.
#include <iostream>

#include <tailrace/account.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: migrate_account BACKUP_FOLDER");
  const tailrace::admin::Account account;
  std::vector<tailrace::admin::ApplicationName> stopped;
  for (const tailrace::admin::ApplicationSummary& each : account.applications()) {
    if (each.migration.next_step_code == tailrace::admin::NextStep::migrate_offline && !each.tables_are_guessed)
      stopped.push_back({each.name, each.tables});
  }
  account.plan_offline_migration(stopped).apply(argv[1], [](const tailrace::admin::OfflineMove& move) {
    std::cout << move.application << ": " << (move.failure ? move.failure->what() : "moved") << '\n';
  });
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
