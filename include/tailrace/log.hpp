#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "tailrace/requirements.hpp"

namespace tailrace {

enum class LogLevel { debug, info, warning, error };

/// Receives each log line, without a newline and with control characters escaped. It must be quick and must not throw.
using LogCallback = std::function<void(LogLevel level, std::string_view message)>;

enum class LogFormat { text, json };

/// Whose lines they are. What is empty is left out.
struct LogFields {
  std::string application{};
  std::string worker{};
  std::string stream{};
};

/// Writes each line with its time and level. A line of JSON also has the fields, and the first shard that it names.
LogCallback log_to_stderr(LogFormat format, const LogFields& fields = {});

}  // namespace tailrace
