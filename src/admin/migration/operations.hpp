#pragma once

#include <functional>

#include "fleet/store/tables.hpp"

/// What an operator can do to a migration. Each is planned from what is stored, so one that was interrupted can be run
/// again. Planning writes nothing, and throws `Errc::conflict` if the operation is not safe now.
namespace tailrace::migration {

struct Plan {
  struct Change {
    std::string description;
    std::function<Task<>()> make;
  };

  /// In order. They refer to the Tables that they were planned on.
  std::vector<Change> changes;
  /// What to do afterwards.
  std::string advice;
};

Task<bool> old_tables_exist(fleet::Tables& tables);

Task<Plan> plan_cleanup(fleet::Tables& tables, const Settings& settings);
/// Of whichever migration is under way. `to_2x` also removes the last item that KCL 2.x cannot read.
Task<Plan> plan_rollback(fleet::Tables& tables, const Settings& settings, bool to_2x);
Task<Plan> plan_roll_forward(fleet::Tables& tables, const Settings& settings);

}  // namespace tailrace::migration
