#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/command.hpp"

namespace tailrace {
struct Settings;
}

namespace tailrace::cli {

/// Reads the `KEY=VALUE` of one `--set`. The value may be empty.
std::pair<std::string, std::string> parse_set_flag(std::string_view assignment);

/// `--config` and `--set`.
class SettingFlags {
 public:
  void declare(Command& command);
  /// As `ConsumerOptions::settings` takes them, all valid, and under the names in docs/settings.md. `--set` outranks
  /// the file.
  std::map<std::string, std::string> values() const;
  Settings read() const;

 private:
  std::string file_;
  std::vector<std::string> assignments_;
};

}  // namespace tailrace::cli
