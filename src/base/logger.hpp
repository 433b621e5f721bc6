#pragma once

#include <utility>

#include <fmt/format.h>

#include "tailrace/log.hpp"

namespace tailrace {

/// Formats log lines, takes out secrets and control characters, and hands them to a callback, or else to stderr.
class Logger {
 public:
  explicit Logger(LogCallback callback = {}, LogLevel threshold = LogLevel::info)
      : callback_(std::move(callback)), threshold_(threshold) {}

  template <class... Args>
  void debug(fmt::format_string<Args...> format, Args&&... args) const {
    write(LogLevel::debug, format.get(), fmt::make_format_args(args...));
  }
  template <class... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) const {
    write(LogLevel::info, format.get(), fmt::make_format_args(args...));
  }
  template <class... Args>
  void warning(fmt::format_string<Args...> format, Args&&... args) const {
    write(LogLevel::warning, format.get(), fmt::make_format_args(args...));
  }
  template <class... Args>
  void error(fmt::format_string<Args...> format, Args&&... args) const {
    write(LogLevel::error, format.get(), fmt::make_format_args(args...));
  }

 private:
  void write(LogLevel level, fmt::string_view format, fmt::format_args args) const;

  LogCallback callback_;
  LogLevel threshold_;
};

}  // namespace tailrace
