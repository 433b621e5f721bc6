#include "cql/value.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include <arpa/inet.h>
#include <fmt/format.h>

#include "cql/wire.hpp"
#include "support/bytes.hpp"
#include "support/decimal.hpp"
#include "support/text.hpp"
#include "support/time.hpp"

namespace tailrace::cql {
namespace {

namespace chrono = std::chrono;

// Converting between bases takes quadratic time.
constexpr int64_t max_digits = 1000;
constexpr size_t max_number_bytes = 1024;
constexpr int64_t nanos_a_day = 86'400'000'000'000;
constexpr int64_t millis_a_day = 86'400'000;
constexpr int64_t epoch_date = int64_t{1} << 31;  // Dates are unsigned, with 1970 in the middle.

bool append_integer(std::optional<int64_t> value, size_t size, std::string& out) {
  if (!value) return false;
  const auto big_endian =
      std::bit_cast<std::array<char, 8>>(std::endian::native == std::endian::little ? std::byteswap(*value) : *value);
  out.append(big_endian.data() + (big_endian.size() - size), size);
  return true;
}

int64_t read_integer(std::string_view bytes) {
  uint64_t value = !bytes.empty() && (bytes.front() & 0x80) != 0 ? ~uint64_t{0} : 0;
  for (const char byte : bytes) value = (value << 8) | static_cast<uint8_t>(byte);
  return static_cast<int64_t>(value);
}

/// Spreadsheets and JSON writers also spell 1000 as `1000.0` or `1e3`.
std::optional<int64_t> parse_integer(std::string_view text, size_t size) {
  std::optional<int64_t> value = parse_number<int64_t>(text);
  if (!value) {
    if (const auto decimal = Decimal::parse(text)) value = parse_number<int64_t>(decimal->plain_text());
  }
  const int64_t beyond = value ? *value >> ((8 * size) - 1) : 0;
  return beyond == 0 || beyond == -1 ? value : std::nullopt;
}

void negate(std::string& big_endian) {
  unsigned carry = 1;
  for (size_t i = big_endian.size(); i-- > 0; carry >>= 8) {
    carry += static_cast<uint8_t>(~big_endian[i]);
    big_endian[i] = static_cast<char>(carry);
  }
}

/// Two's complement, in the fewest bytes.
void append_varint(bool negative, std::string_view digits, std::string& out) {
  std::string bytes((digits.size() / 2) + 2, '\0');
  for (const char digit : digits) {
    auto carry = static_cast<unsigned>(digit - '0');
    for (size_t i = bytes.size(); i-- > 0; carry >>= 8) {
      carry += static_cast<uint8_t>(bytes[i]) * 10U;
      bytes[i] = static_cast<char>(carry);
    }
  }
  if (negative) negate(bytes);
  size_t first = 0;
  while (first + 1 < bytes.size() && bytes[first] == ((bytes[first + 1] & 0x80) != 0 ? '\xff' : '\0')) ++first;
  out.append(bytes, first);
}

std::string spell_number(std::string bytes, int64_t exponent) {
  if (bytes.empty() || bytes.size() > max_number_bytes) malformed("a number of no bytes, or of over 1,024");
  Decimal number{.negative = (bytes.front() & 0x80) != 0, .exponent = exponent};
  if (number.negative) negate(bytes);
  while (bytes.find_first_not_of('\0') != std::string::npos) {
    unsigned remainder = 0;
    for (char& byte : bytes) {
      remainder = (remainder << 8) | static_cast<uint8_t>(byte);
      byte = static_cast<char>(remainder / 10);
      remainder %= 10;
    }
    number.digits += static_cast<char>('0' + remainder);
  }
  std::ranges::reverse(number.digits);
  return number.plain_text();
}

bool append_big_number(Kind kind, std::string_view text, std::string& out) {
  std::optional<Decimal> number = Decimal::parse(text);
  if (!number || (kind == Kind::varint && number->exponent < 0)) return false;
  const int64_t zeros = std::max<int64_t>(0, number->exponent);
  if (std::ssize(number->digits) + zeros > max_digits || number->exponent < -max_digits) return false;
  if (kind == Kind::decimal) append_integer(zeros - number->exponent, 4, out);
  number->digits.append(static_cast<size_t>(zeros), '0');
  append_varint(number->negative, number->digits, out);
  return true;
}

template <class Float, class Bits>
bool append_float(std::string_view text, std::string& out) {
  const std::optional<Float> value = parse_number<Float>(text);
  return value && append_integer(std::bit_cast<Bits>(*value), sizeof(Bits), out);
}

bool append_hex(std::string_view hex, std::string& out) {
  const auto nibble = [](char c) {
    if (c >= '0' && c <= '9') return c - '0';
    const int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
  };
  if (hex.size() % 2 != 0) return false;
  for (size_t i = 0; i < hex.size(); i += 2) {
    const int high = nibble(hex[i]);
    const int low = nibble(hex[i + 1]);
    if (high < 0 || low < 0) return false;
    out += static_cast<char>((high << 4) | low);
  }
  return true;
}

bool append_uuid(std::string_view text, std::string& out) {
  if (text.size() == 32) return append_hex(text, out);
  if (text.size() != 36) return false;
  for (const size_t group : {8U, 4U, 4U, 4U}) {
    if (text[group] != '-' || !append_hex(text.substr(0, group), out)) return false;
    text.remove_prefix(group + 1);
  }
  return append_hex(text, out);
}

bool append_blob(std::string_view text, std::string& out) {
  // Base64 can begin with 0x too.
  const bool is_hex = (text.starts_with("0x") || text.starts_with("0X")) &&
                      text.find_first_not_of("0123456789abcdefABCDEF", 2) == std::string_view::npos;
  if (is_hex) return append_hex(text.substr(2), out);
  const std::optional<std::string> bytes = from_base64(text);
  if (bytes) out += *bytes;
  return bytes.has_value();
}

bool append_address(std::string_view text, std::string& out) {
  std::array<char, 16> address{};
  const bool version6 = text.contains(':');
  if (inet_pton(version6 ? AF_INET6 : AF_INET, std::string(text).c_str(), address.data()) != 1) return false;
  out.append(address.data(), version6 ? 16 : 4);
  return true;
}

std::optional<int64_t> parse_boolean(std::string_view text) {
  const std::string lower = to_lower(text);
  if (lower == "true" || lower == "1" || lower == "yes") return 1;
  if (lower == "false" || lower == "0" || lower == "no") return 0;
  return std::nullopt;
}

template <class Unit>
std::optional<int64_t> count_since_epoch(std::string_view text) {
  const std::optional<Timestamp> time = parse_calendar_time(text);
  if (!time) return std::nullopt;
  return chrono::floor<Unit>(*time).time_since_epoch().count();
}

/// Nanoseconds since midnight.
std::optional<int64_t> parse_time_of_day(std::string_view text) {
  if (!text.contains(':')) return parse_integer(text, 8);
  const auto micros = count_since_epoch<chrono::microseconds>(fmt::format("1970-01-01 {}", text));
  if (!micros) return std::nullopt;
  std::string fraction(text.substr(std::min(text.find_first_of(".,"), text.size() - 1) + 1));
  fraction.erase(std::min(fraction.find_first_not_of("0123456789"), fraction.size())).resize(9, '0');
  return (*micros * 1000) + *parse_number<int64_t>(fraction.substr(6));
}

bool append_moment(Kind kind, std::string_view text, std::string& out) {
  if (kind == Kind::date) {
    const auto days = count_since_epoch<chrono::days>(text);
    return days && append_integer(*days + epoch_date, 4, out);
  }
  if (kind == Kind::time) {
    const std::optional<int64_t> nanos = parse_time_of_day(text);
    return nanos >= 0 && nanos < nanos_a_day && append_integer(nanos, 8, out);
  }
  std::optional<int64_t> millis = parse_number<int64_t>(text);
  if (!millis) millis = count_since_epoch<chrono::milliseconds>(text);
  return append_integer(millis ? millis : parse_integer(text, 8), 8, out);
}

/// Outside the years 1 to 9999 it stays a number.
std::string decode_timestamp(int64_t millis) {
  constexpr int64_t year_1 = -62'135'596'800'000;
  constexpr int64_t year_10000 = 253'402'300'800'000;
  return millis >= year_1 && millis < year_10000 ? format_time(from_epoch_millis(millis)) : std::to_string(millis);
}

std::string decode_date(uint32_t days) {
  const std::string time = decode_timestamp((days - epoch_date) * millis_a_day);
  return time.contains('T') ? time.substr(0, time.find('T')) : std::to_string(days);
}

}  // namespace

bool encode(Kind kind, std::string_view text, std::string& out) {
  switch (kind) {
    case Kind::tinyint:
    case Kind::smallint:
    case Kind::int32:
    case Kind::bigint:
    case Kind::counter:
      return append_integer(parse_integer(text, *fixed_size(kind)), *fixed_size(kind), out);
    case Kind::varint:
    case Kind::decimal:
      return append_big_number(kind, text, out);
    case Kind::float32:
      return append_float<float, int32_t>(text, out);
    case Kind::float64:
      return append_float<double, int64_t>(text, out);
    case Kind::boolean:
      return append_integer(parse_boolean(text), 1, out);
    case Kind::date:
    case Kind::time:
    case Kind::timestamp:
      return append_moment(kind, text, out);
    case Kind::uuid:
    case Kind::timeuuid:
      return append_uuid(text, out);
    case Kind::blob:
      return append_blob(text, out);
    case Kind::inet:
      return append_address(text, out);
    case Kind::duration:
      return encode_duration(text, out);
    default:
      out += text;
      return true;
  }
}

std::string decode(Kind kind, std::string_view bytes) {
  const size_t address_size = bytes.size() == 4 ? 4 : 16;
  if (bytes.size() != fixed_size(kind).value_or(kind == Kind::inet ? address_size : bytes.size()))
    malformed("a value of the wrong size");
  const int64_t integer = fixed_size(kind) ? read_integer(bytes) : 0;
  switch (kind) {
    case Kind::tinyint:
    case Kind::smallint:
    case Kind::int32:
    case Kind::bigint:
    case Kind::counter:
      return std::to_string(integer);
    case Kind::varint:
      return spell_number(std::string(bytes), 0);
    case Kind::decimal: {
      const int64_t scale = WireReader(bytes).integer<int32_t>();
      return spell_number(std::string(bytes.substr(4)), -scale);
    }
    case Kind::duration:
      return decode_duration(bytes);
    case Kind::float32:
      return fmt::to_string(std::bit_cast<float>(static_cast<int32_t>(integer)));
    case Kind::float64:
      return fmt::to_string(std::bit_cast<double>(integer));
    case Kind::boolean:
      return integer != 0 ? "true" : "false";
    case Kind::date:
      return decode_date(static_cast<uint32_t>(integer));
    case Kind::time:
      return fmt::format("{:02}:{:02}:{:02}.{:09}", integer / 3'600'000'000'000, integer / 60'000'000'000 % 60,
                         integer / 1'000'000'000 % 60, integer % 1'000'000'000);
    case Kind::timestamp:
      return decode_timestamp(integer);
    case Kind::uuid:
    case Kind::timeuuid:
      return to_hex(bytes).insert(20, "-").insert(16, "-").insert(12, "-").insert(8, "-");
    case Kind::blob:
      return "0x" + to_hex(bytes);
    case Kind::inet: {
      std::array<char, INET6_ADDRSTRLEN> text{};
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the family gives the length.
      return inet_ntop(bytes.size() == 4 ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
    }
    default:
      return std::string(bytes);
  }
}

}  // namespace tailrace::cql
