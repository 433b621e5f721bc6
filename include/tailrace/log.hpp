#pragma once

#include <functional>
#include <string_view>

#include "tailrace/requirements.hpp"

namespace tailrace {

enum class LogLevel { debug, info, warning, error };

/// Receives each log line, without a newline and with control characters escaped. It must be quick and must not throw.
using LogCallback = std::function<void(LogLevel level, std::string_view message)>;

enum class LogFormat { text, json };

/// Writes each line with its time and level.
LogCallback log_to_stderr(LogFormat format);

}  // namespace tailrace
