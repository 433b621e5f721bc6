#include "base/time.hpp"

#include <cmath>
#include <map>
#include <optional>
#include <sstream>

#include <fmt/chrono.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace {
namespace {

std::optional<WallTime> parse_epoch(std::string_view text) {
  // Below 1e8 (1973) a number is more likely a year or a date without dashes. From 1e11 it would be seconds beyond
  // the year 5000, so it is milliseconds.
  const std::optional<double> number = parse_number<double>(text);
  if (!number || !std::isfinite(*number) || *number < 1e8 || *number >= 1e13) return std::nullopt;
  return from_epoch_millis(std::llround(*number < 1e11 ? *number * 1000 : *number));
}

std::optional<WallTime> parse_iso(std::string text) {
  constexpr size_t date_length = 10;
  if (text.size() > date_length && text[date_length] == ' ') text[date_length] = 't';
  if (text.ends_with("utc")) text.replace(text.size() - 3, 3, "z");
  for (const char* format :
       {"%Ft%T z", "%Ft%T %Ez", "%Ft%T %z", "%Ft%T", "%Ft%R z", "%Ft%R %Ez", "%Ft%R %z", "%Ft%R", "%F"}) {
    std::istringstream input(text);
    std::chrono::sys_time<std::chrono::duration<long double>> time;
    input >> std::chrono::parse(format, time);
    if (!input.fail() && input.rdbuf()->in_avail() <= 0) return std::chrono::round<std::chrono::milliseconds>(time);
  }
  return std::nullopt;
}

/// Such as `90s`, `1h30m` or `2 days ago`.
std::optional<std::chrono::seconds> parse_age(std::string_view text) {
  static const std::map<std::string_view, std::chrono::seconds> units = {
      {"s", 1s},  {"sec", 1s},  {"second", 1s}, {"m", 1min},  {"min", 1min}, {"minute", 1min}, {"h", 1h},
      {"hr", 1h}, {"hour", 1h}, {"d", 24h},     {"day", 24h}, {"w", 168h},   {"week", 168h}};
  if (text.ends_with(" ago")) text.remove_suffix(4);
  std::optional<std::chrono::seconds> age;
  while (!(text = trim(text)).empty()) {
    const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
    const size_t end = std::min(text.find_first_of("0123456789", digits), text.size());
    std::string_view name = trim(text.substr(digits, end - digits));
    // Only a word has a plural: `ms` is not minutes.
    if (name.size() > 2 && name.ends_with('s')) name.remove_suffix(1);
    const std::optional<uint32_t> count = parse_number<uint32_t>(text.substr(0, digits));
    if (!count || !units.contains(name)) return std::nullopt;
    age = age.value_or(0s) + (*count * units.at(name));
    if (*age > std::chrono::years(50)) return std::nullopt;
    text.remove_prefix(end);
  }
  return age;
}

}  // namespace

std::string format_time(WallTime time) { return fmt::format("{:%FT%T}Z", time); }

WallTime parse_time(std::string_view text) {
  text = trim(text);
  if (const auto time = parse_epoch(text)) return *time;
  if (const auto time = parse_iso(to_lower(text))) return *time;
  if (const auto age = parse_age(to_lower(text))) return system_time() - *age;
  throw Error(Errc::invalid_argument, fmt::format("'{}' is not a time", text),
              "write it as 2026-03-01, 2026-03-01T12:00:00Z, 2026-03-01T14:00+02:00, epoch seconds or milliseconds, "
              "or 10m for ten minutes ago");
}

Start parse_start(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (word == "latest") return Start::latest();
  return word == "oldest" || word == "trim_horizon" ? Start::oldest() : Start::at(parse_time(text));
}

}  // namespace tailrace
