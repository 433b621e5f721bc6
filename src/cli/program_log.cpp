#include "cli/program_log.hpp"

#include <cstdio>
#include <cstdlib>
#include <map>

#include <poll.h>
#include <unistd.h>

#include "cli/command.hpp"

namespace tailrace::cli {
namespace {

LogFormat program_log_format = LogFormat::text;
LogLevel program_log_threshold = LogLevel::info;
LogFields program_log_fields;

}  // namespace

void configure_log(const SettingValues& settings) {
  using enum LogLevel;
  const std::map<std::string, LogLevel> levels = {
      {"debug", debug}, {"info", info}, {"warning", warning}, {"error", error}};
  program_log_threshold = levels.at(setting_value(settings, "logLevel"));
  program_log_format = setting_value(settings, "logFormat") == "json" ? LogFormat::json : LogFormat::text;
}

LogCallback name_worker_in_log(const ConsumerOptions& options, const Consumer& consumer) {
  const std::string& stream = options.stream;
  program_log_fields = {options.application, consumer.worker_id(),
                        stream.starts_with("arn:") ? stream.substr(stream.find('/') + 1) : stream};
  return log_to_stderr(program_log_format, program_log_fields);
}

void log_line(LogLevel level, const std::string& text) {
  // The text may quote an argument. An Error's message has secrets hidden and control characters escaped.
  if (level >= program_log_threshold)
    log_to_stderr(program_log_format, program_log_fields)(level, Error(Errc::io, text).what());
}

void print_failure(const Error& error) {
  if (program_log_format == LogFormat::json)
    return log_to_stderr(LogFormat::json, program_log_fields)(LogLevel::error, error.what());
  std::fputs((std::string("tailrace: ") + error.what() + '\n').c_str(), stderr);
}

void fail_at_once(const Error& error) {
  // Another thread may hold stderr's lock while it waits for a full pipe.
  pollfd log{.fd = STDERR_FILENO, .events = POLLOUT};
  for (int tries = 0; tries < 10; ++tries, ::usleep(10'000)) {
    if (::poll(&log, 1, 0) <= 0 || ::ftrylockfile(stderr) != 0) continue;
    print_failure(error);
    break;
  }
  std::_Exit(static_cast<int>(ExitCode::failed));
}

}  // namespace tailrace::cli
