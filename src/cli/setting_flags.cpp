#include "cli/setting_flags.hpp"

#include <fmt/format.h>

#include "cli/commands.hpp"

namespace tailrace::cli {

std::pair<std::string, std::string> parse_set_flag(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  refuse_if(equals == std::string_view::npos, fmt::format("--set {} has no value", assignment), "write KEY=VALUE");
  return {std::string(trimmed(assignment.substr(0, equals))), std::string(trimmed(assignment.substr(equals + 1)))};
}

void SettingFlags::declare(Command& command) {
  command.option("--set", "KEY=VALUE", assignments_, "Change a setting; `tailrace settings` lists them")
      .option("--config", "FILE", file_, "Read settings from a properties file");
}

SettingValues SettingFlags::values() const {
  SettingValues values = file_.empty() ? SettingValues() : read_settings(file_);
  for (const auto& [key, value] : settings_from_environment()) set_setting(values, key, value);
  for (const std::string& assignment : assignments_) {
    const auto [key, value] = parse_set_flag(assignment);
    set_setting(values, key, value);
  }
  return values;
}

void declare_settings(Command& program) {
  program.subcommand("settings", "List what --set and --config can change", "tailrace settings | less").action([] {
    fmt::print("{}", settings_reference());
    return ExitCode::done;
  });
}

}  // namespace tailrace::cli
