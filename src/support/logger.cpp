#include "support/logger.hpp"

#include <array>
#include <cstdio>

#include <fmt/format.h>

#include "support/text.hpp"
#include "support/time.hpp"

namespace tailrace {

void Logger::write(LogLevel level, fmt::string_view format, fmt::format_args args) const {
  if (level < threshold_) return;
  const std::string message = printable(fmt::vformat(format, args));
  if (callback_) {
    callback_(level, message);
    return;
  }
  constexpr std::array names{"debug", "info", "warning", "error"};
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  // Unlike fmt::print, this does not throw when stderr is closed.
  std::fputs(fmt::format("{} {}: {}\n", format_time(now), names.at(static_cast<size_t>(level)), message).c_str(),
             stderr);
}

}  // namespace tailrace
