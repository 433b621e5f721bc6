// What the program itself says on stderr: its log lines, and why it fails.
#pragma once

#include <string>

#include "tailrace/consumer.hpp"
#include "tailrace/error.hpp"
#include "tailrace/log.hpp"
#include "tailrace/settings.hpp"

namespace tailrace::cli {

/// Has the program's lines follow a worker's `logFormat` and `logLevel`.
void configure_log(const SettingValues& settings);

/// Gives them the worker's fields too. Returns such a log, for a sink.
LogCallback name_worker_in_log(const ConsumerOptions& options, const Consumer& consumer);
void log_line(LogLevel level, const std::string& text);

/// Says why the program is ending, in a line of the JSON log if there is one.
void print_failure(const Error& error);
/// Does that if stderr has room, and ends the process without cleaning up. For any thread.
[[noreturn]] void fail_at_once(const Error& error);

}  // namespace tailrace::cli
