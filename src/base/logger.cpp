#include "base/logger.hpp"

#include <array>
#include <cstdio>

#include <fmt/format.h>

#include "base/json.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace tailrace {

LogCallback log_to_stderr(LogFormat format) {
  return [format](LogLevel level, std::string_view message) {
    constexpr std::array names{"debug", "info", "warning", "error"};
    const std::string_view name = names.at(static_cast<size_t>(level));
    const std::string time = format_time(system_time());
    std::string line;
    if (format == LogFormat::json) {
      JsonWriter json;
      json.begin_object().member("time", time).member("level", name).member("message", to_valid_utf8(message));
      line = json.end_object().take();
    } else {
      line = fmt::format("{} {}: {}", time, name, message);
    }
    // Unlike fmt::print, this does not throw when stderr is closed.
    std::fputs((line + '\n').c_str(), stderr);
  };
}

void Logger::write(LogLevel level, fmt::string_view format, fmt::format_args args) const {
  if (level < threshold_) return;
  const std::string message = printable(without_secrets(fmt::vformat(format, args)));
  if (callback_) return callback_(level, message);
  log_to_stderr(LogFormat::text)(level, message);
}

}  // namespace tailrace
