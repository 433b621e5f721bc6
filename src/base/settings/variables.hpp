// Settings in environment variables. `maxRecords` is TAILRACE_MAX_RECORDS, and underscores and letter case after the
// prefix do not count.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace {

struct SettingVariable {
  /// As it is spelled in the environment.
  std::string variable;
  /// The one of `names` that it stands for.
  std::string name;
  std::string value;
};

/// An empty variable counts as unset.
std::vector<SettingVariable> find_variables(std::span<const std::string_view> names);

/// A warning for each variable that is nearly one of `names`. Others are left alone, since Kubernetes sets such as
/// TAILRACE_PORT for a service of that name.
std::vector<std::string> misspelt_variables(std::span<const std::string_view> names);

}  // namespace tailrace
