#include "cli/application_list.hpp"

#include <algorithm>

#include "cli/application.hpp"
#include "cli/progress_line.hpp"

namespace tailrace::cli {

Command& ApplicationList::declare(Command& command) {
  command.option("APP", "", names_, "Each application's name").flag("--all", all_, "Every application in the region");
  settings_.declare(command);
  return command.aws_options(aws_);
}

admin::Account ApplicationList::account() const {
  return admin::Account({.aws = aws_, .settings = settings_.values(), .log = print_note});
}

ApplicationList::Found ApplicationList::find(const Filter& is_wanted) const {
  refuse_if(all_ != names_.empty(), "name the applications, or give --all, but not both");
  SettingValues tables = settings_.values();
  std::erase_if(tables, [](const auto& setting) {
    return setting.second.empty() || (setting.first != "tableName" && !setting.first.ends_with("TableName"));
  });
  refuse_if(!tables.empty() && !is_one(), "a table's name can be set for only one application",
            "run the command for each");

  Found found;
  for (const std::string& name : names_) {
    if (!std::ranges::contains(found.applications, name, &admin::ApplicationName::name))
      found.applications.push_back({name, tables});
  }
  if (!all_) return found;
  const ProgressLine progress;
  progress.show("Looking for applications");
  for (const admin::ApplicationSummary& each : account().applications()) {
    if (each.layout == admin::ApplicationSummary::Layout::unknown || (each.tables_are_guessed && is_wanted(each))) {
      found.in_doubt.push_back(each);
    } else if (is_wanted(each)) {
      found.applications.push_back({each.name, each.tables});
    }
  }
  return found;
}

admin::Application ApplicationList::open(const admin::ApplicationName& application) const {
  SettingValues settings = settings_.values();
  for (const auto& [name, value] : application.tables) set_setting(settings, name, value);
  return admin::Application({.name = application.name, .aws = aws_, .settings = settings, .log = print_note});
}

}  // namespace tailrace::cli
