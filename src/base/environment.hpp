#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace tailrace {

/// An empty variable counts as unset, as it does for the AWS CLI.
inline std::optional<std::string> environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): we never change the environment.
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace tailrace
