#include "aws/cql/moment.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "aws/cql/value.hpp"
#include "aws/cql/wire.hpp"
#include "base/decimal.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

namespace tailrace::cql {
namespace {

__extension__ using WideCount = __int128;

constexpr int64_t nanos_a_day = 86'400'000'000'000;
constexpr int64_t millis_a_day = 86'400'000;
constexpr int64_t epoch_date = int64_t{1} << 31;  // Dates are unsigned, with 1970 in the middle.
constexpr int64_t year_1_millis = -62'135'596'800'000;
constexpr int64_t year_10000_millis = 253'402'300'800'000;

int64_t divide_down(WideCount amount, int64_t step) {
  return static_cast<int64_t>((amount / step) - (amount % step < 0 ? 1 : 0));
}

void append_instant(Kind kind, int64_t millis, std::string& out) {
  if (kind == Kind::timestamp) return append(out, millis);
  append(out, static_cast<uint32_t>(divide_down(millis, millis_a_day) + epoch_date));
}

bool append_time_of_day(int64_t nanos, std::string& out) {
  if (nanos < 0 || nanos >= nanos_a_day) return false;
  append(out, nanos);
  return true;
}

/// ISO 8601 without separators: `20180131` or `20180131T120000Z`. Eight digits are a date only in the years 1800 to
/// 2299, since they could be a number.
std::optional<Timestamp> parse_basic_time(std::string_view text) {
  if (text.size() < 8 || (text.size() > 8 && text[8] != 'T') || !all_digits(text.substr(0, 8))) return std::nullopt;
  if (text.size() == 8 && (text < "18" || text >= "23")) return std::nullopt;
  std::string extended(text);
  const size_t clock_end = std::min(text.find_first_not_of("0123456789", 9), text.size());
  if (clock_end == 15) extended.insert(13, ":");
  if (clock_end == 15 || clock_end == 13) extended.insert(11, ":");
  return parse_calendar_time(extended.insert(6, "-").insert(4, "-"));
}

/// Nanoseconds since midnight.
std::optional<int64_t> parse_time_of_day(std::string_view text) {
  const std::optional<Timestamp> time = parse_calendar_time(fmt::format("1970-01-01 {}", text));
  if (!time) return std::nullopt;
  std::string fraction(text.substr(std::min(text.find_first_of(".,"), text.size() - 1) + 1));
  fraction.erase(std::min(fraction.find_first_not_of("0123456789"), fraction.size())).resize(9, '0');
  return (time->time_since_epoch().count() * 1000) + *parse_number<int64_t>(fraction.substr(6));
}

/// Exact to nine decimal places, where floating point would turn 0.65 s into 649 ms.
std::optional<WideCount> count_nanos(std::string_view number, std::chrono::nanoseconds unit) {
  constexpr double beyond_any_year = 1e21;
  const std::optional<double> rough = parse_number<double>(number);
  if (!rough || !(std::abs(*rough) * static_cast<double>(unit.count()) < beyond_any_year)) return std::nullopt;
  if (const auto whole = parse_number<int64_t>(number)) return WideCount{*whole} * unit.count();
  std::optional<Decimal> exact = Decimal::parse(number);
  if (!exact) return std::nullopt;
  exact->digits.resize(static_cast<size_t>(std::max<int64_t>(0, exact->highest_power() + 10)), '0');
  WideCount billionths = 0;
  for (const char digit : exact->digits) billionths = (billionths * 10) + (digit - '0');
  return (exact->negative ? -billionths : billionths) * unit.count() / 1'000'000'000;
}

/// Outside the years 1 to 9999 it stays a number.
std::string decode_timestamp(int64_t millis) {
  const bool has_year = millis >= year_1_millis && millis < year_10000_millis;
  return has_year ? format_time(from_epoch_millis(millis)) : std::to_string(millis);
}

}  // namespace

bool encode_written_moment(Kind kind, std::string_view text, std::string& out) {
  if (kind == Kind::time) return append_time_of_day(parse_time_of_day(text).value_or(-1), out);
  const std::optional<Timestamp> time = parse_calendar_time(text).or_else([text] { return parse_basic_time(text); });
  if (time) append_instant(kind, divide_down(time->time_since_epoch().count(), 1000), out);
  return time.has_value();
}

std::optional<std::chrono::nanoseconds> evident_unit(Kind kind, std::string_view number) {
  const std::optional<double> count = parse_number<double>(number);
  if (!count) return std::nullopt;
  if (*count == 0) return 1ns;
  if (kind == Kind::time) return *count >= 86'400e6 ? std::optional(1ns) : std::nullopt;
  // Below this range lie the seconds of every year up to 9999, and digits such as 201801311200. Above it lie
  // 20180131120000, and the microseconds of all but the first months of 1970.
  const double years = std::abs(*count) / (365.2 * millis_a_day);
  if (years >= 10 && years <= 300) return 1ms;
  return std::nullopt;
}

bool encode_counted_moment(Kind kind, std::string_view number, std::chrono::nanoseconds unit, std::string& out) {
  const std::optional<WideCount> nanos = count_nanos(number, unit);
  if (!nanos) return false;
  if (kind == Kind::time)
    return append_time_of_day(static_cast<int64_t>(std::clamp<WideCount>(*nanos, -1, nanos_a_day)), out);
  const int64_t millis = divide_down(*nanos, 1'000'000);
  if (millis < year_1_millis || millis >= year_10000_millis) return false;
  append_instant(kind, millis, out);
  return true;
}

std::string decode_moment(Kind kind, int64_t encoded) {
  if (kind == Kind::timestamp) return decode_timestamp(encoded);
  if (kind == Kind::time) {
    return fmt::format("{:02}:{:02}:{:02}.{:09}", encoded / 3'600'000'000'000, encoded / 60'000'000'000 % 60,
                       encoded / 1'000'000'000 % 60, encoded % 1'000'000'000);
  }
  const auto days = static_cast<uint32_t>(encoded);
  const std::string time = decode_timestamp((days - epoch_date) * millis_a_day);
  return time.contains('T') ? time.substr(0, time.find('T')) : std::to_string(days);
}

}  // namespace tailrace::cql
