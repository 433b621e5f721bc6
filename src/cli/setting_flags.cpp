#include "cli/setting_flags.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cli {

Property parse_set_flag(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos)
    throw Error(Errc::invalid_argument, fmt::format("--set {} has no value", assignment), "write KEY=VALUE");
  return {std::string(trim(assignment.substr(0, equals))), std::string(trim(assignment.substr(equals + 1)))};
}

void SettingFlags::declare(Command& command) {
  command.option("--set", "KEY=VALUE", assignments_, "Change a setting; `tailrace settings` lists them")
      .option("--config", "FILE", file_, "Read settings from a properties file");
}

Settings SettingFlags::read() const {
  Settings settings;
  for (const Property& property : file_.empty() ? std::vector<Property>() : read_properties(file_)) {
    try {
      settings.set(property.key, property.value);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}: line {}: {}", file_, property.line, error.cause()), error.remedy());
    }
  }
  for (const std::string& assignment : assignments_) {
    const Property property = parse_set_flag(assignment);
    settings.set(property.key, property.value);
  }
  return settings;
}

void declare_settings(Command& program) {
  program.subcommand("settings", "List what --set and --config can change", "tailrace settings | less").action([] {
    fmt::print("{}", settings_reference());
    return ExitCode::done;
  });
}

}  // namespace tailrace::cli
