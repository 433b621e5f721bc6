#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "settings/settings.hpp"

namespace tailrace::cli {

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
