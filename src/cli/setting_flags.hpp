#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/command.hpp"
#include "tailrace/settings.hpp"

namespace tailrace::cli {

/// Reads the `KEY=VALUE` of one `--set`. The value may be empty.
std::pair<std::string, std::string> parse_set_flag(std::string_view assignment);

/// `--config` and `--set`.
class SettingFlags {
 public:
  void declare(Command& command);
  /// All valid, and under the names in docs/settings.md. `--set` outranks the environment, and that the file.
  SettingValues values() const;

 private:
  std::string file_;
  std::vector<std::string> assignments_;
};

}  // namespace tailrace::cli
