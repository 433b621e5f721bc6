#pragma once

#include <string>
#include <vector>

#include "base/settings/properties.hpp"
#include "base/settings/settings.hpp"
#include "cli/command.hpp"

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
