#include "cli/setting_flags.hpp"

#include <fmt/format.h>

#include "base/settings/properties.hpp"
#include "base/settings/settings.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "tailrace/error.hpp"

namespace tailrace::cli {

std::pair<std::string, std::string> parse_set_flag(std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos)
    throw Error(Errc::invalid_argument, fmt::format("--set {} has no value", assignment), "write KEY=VALUE");
  return {std::string(trimmed(assignment.substr(0, equals))), std::string(trimmed(assignment.substr(equals + 1)))};
}

void SettingFlags::declare(Command& command) {
  command.option("--set", "KEY=VALUE", assignments_, "Change a setting; `tailrace settings` lists them")
      .option("--config", "FILE", file_, "Read settings from a properties file");
}

std::map<std::string, std::string> SettingFlags::values() const {
  std::map<std::string, std::string> values;
  const auto set = [&values](const std::string& key, const std::string& value) {
    Settings().set(key, value);
    for (const auto& [name, standard] : setting_defaults()) {
      if (to_lower(name) == to_lower(trim(key))) values[std::string(name)] = value;
    }
  };
  for (const Property& property : file_.empty() ? std::vector<Property>() : read_properties(file_)) {
    try {
      set(property.key, property.value);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}: line {}: {}", file_, property.line, error.cause()), error.remedy());
    }
  }
  for (const std::string& assignment : assignments_) {
    const auto [key, value] = parse_set_flag(assignment);
    set(key, value);
  }
  return values;
}

Settings SettingFlags::read() const {
  Settings settings;
  for (const auto& [key, value] : values()) settings.set(key, value);
  return settings;
}

void declare_settings(Command& program) {
  program.subcommand("settings", "List what --set and --config can change", "tailrace settings | less").action([] {
    fmt::print("{}", settings_reference());
    return ExitCode::done;
  });
}

}  // namespace tailrace::cli
