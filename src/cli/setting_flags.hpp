#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "settings/properties.hpp"
#include "settings/settings.hpp"

namespace tailrace::cli {

/// Reads the `KEY=VALUE` of one `--set`. The value may be empty.
Property parse_set_flag(std::string_view assignment);

/// `--config` and `--set`.
class SettingFlags {
 public:
  void declare(Command& command);
  /// `--set` outranks the file.
  Settings read() const;

 private:
  std::string file_;
  std::vector<std::string> assignments_;
};

}  // namespace tailrace::cli
