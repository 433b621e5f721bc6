#include "base/logger.hpp"

#include <array>
#include <cstdio>

#include <fmt/format.h>

#include "base/json.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace tailrace {

namespace {

/// Every line about a shard names it before any other, by its id or by its lease's key `ACCOUNT:NAME:EPOCH:SHARD`.
/// Taking the field from there covers the lines of every layer, and the errors that they quote.
void write_fields(JsonWriter& json, const LogFields& fields, std::string_view message) {
  constexpr std::string_view prefix = "shardId-";
  std::string_view stream = fields.stream;
  std::string_view shard;
  for (size_t at = message.find(prefix); at != std::string_view::npos; at = message.find(prefix, at + 1)) {
    const size_t end = std::min(message.find_first_not_of("0123456789", at + prefix.size()), message.size());
    if (end == at + prefix.size()) continue;
    shard = message.substr(at, end - at);
    const size_t word = message.find_last_of(" '", at) + 1;
    if (const auto key = split(message.substr(word, end - word), ':'); key.size() == 4) stream = key[1];
    break;
  }
  const std::array<std::pair<std::string_view, std::string_view>, 4> members{
      {{"application", fields.application}, {"worker", fields.worker}, {"stream", stream}, {"shard", shard}}};
  for (const auto& [name, value] : members) {
    if (!value.empty()) json.member(name, to_valid_utf8(value));
  }
}

}  // namespace

LogCallback log_to_stderr(LogFormat format, const LogFields& fields) {
  return [format, fields](LogLevel level, std::string_view message) {
    constexpr std::array names{"debug", "info", "warning", "error"};
    const std::string_view name = names.at(static_cast<size_t>(level));
    const std::string time = format_time(system_time());
    std::string line;
    if (format == LogFormat::json) {
      JsonWriter json;
      json.begin_object().member("time", time).member("level", name).member("message", to_valid_utf8(message));
      write_fields(json, fields, message);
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
