#include "aws/cql/value.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <utility>

#include <arpa/inet.h>
#include <fmt/format.h>

#include "aws/cql/moment.hpp"
#include "aws/cql/wire.hpp"
#include "base/bytes.hpp"
#include "base/decimal.hpp"
#include "base/text.hpp"

namespace tailrace::cql {
namespace {

// Numbers are bounded because converting between bases takes quadratic time.
constexpr int64_t max_digits = 1000;
constexpr size_t max_number_bytes = 1024;

bool append_integer(std::optional<int64_t> value, size_t size, std::string& out) {
  if (!value) return false;
  const std::array<char, 8> bytes = big_endian(*value);
  out.append(bytes.data() + (bytes.size() - size), size);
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

std::string format_big_number(std::string bytes, int64_t exponent) {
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
  if (hex.size() % 2 != 0) return false;
  for (size_t i = 0; i < hex.size(); i += 2) {
    const char* digits = &hex[i];
    uint8_t byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return false;
    out += static_cast<char>(byte);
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

bool append_moment(Kind kind, std::string_view text, std::string& out) {
  if (encode_written_moment(kind, text, out)) return true;
  const auto unit = evident_unit(kind, text);
  return unit && encode_counted_moment(kind, text, *unit, out);
}

/// A duration is three signed variable-length integers: months, days and nanoseconds. `part` says which one.
struct DurationUnit {
  std::string_view name;
  size_t part;
  uint64_t size;
};

constexpr auto duration_units = std::to_array<DurationUnit>({{"y", 0, 12},
                                                             {"mo", 0, 1},
                                                             {"w", 1, 7},
                                                             {"d", 1, 1},
                                                             {"h", 2, 3'600'000'000'000},
                                                             {"m", 2, 60'000'000'000},
                                                             {"s", 2, 1'000'000'000},
                                                             {"ms", 2, 1'000'000},
                                                             {"us", 2, 1000},
                                                             {"ns", 2, 1}});
constexpr std::array<uint64_t, 3> largest_parts = {INT32_MAX, INT32_MAX, INT64_MAX};

/// The first byte has as many leading ones as there are bytes after it.
void append_variable(std::string& out, uint64_t value) {
  const int extra = std::clamp((std::bit_width(value) - 1) / 7, 0, 8);
  out += static_cast<char>((0xff00U >> extra) | (extra == 8 ? 0 : value >> (8 * extra)));
  for (int byte = extra; byte-- > 0;) out += static_cast<char>(value >> (8 * byte));
}

uint64_t read_variable(WireReader& in) {
  const auto first = in.integer<uint8_t>();
  const int extra = std::countl_one(first);
  uint64_t value = first & (0xffU >> extra);
  for (int left = extra; left > 0; --left) value = (value << 8) | in.integer<uint8_t>();
  return value;
}

/// Turns ISO 8601's `p1mt2m` into `1mo2m`.
std::string from_iso(std::string_view text) {
  std::string plain;
  bool in_time = false;
  for (const char c : text.substr(1)) {
    in_time |= c == 't';
    if (c != 't') plain += c;
    if (c == 'm' && !in_time) plain += 'o';
  }
  return plain;
}

/// As `1h30m` or `PT1H30M`.
bool append_duration(std::string_view text, std::string& out) {
  constexpr std::string_view digits = "0123456789";
  const bool negative = text.starts_with('-');
  std::string plain = to_lower(text.substr(negative ? 1 : 0));
  if (plain.starts_with('p')) plain = from_iso(plain);
  if (plain.empty()) return false;
  std::array<uint64_t, 3> parts{};
  for (std::string_view rest = plain; !rest.empty();) {
    const size_t name = std::min(rest.find_first_not_of(digits), rest.size());
    const size_t end = std::min(rest.find_first_of(digits, name), rest.size());
    const std::optional<uint64_t> count = parse_number<uint64_t>(rest.substr(0, name));
    const auto* unit = std::ranges::find(duration_units, rest.substr(name, end - name), &DurationUnit::name);
    if (!count || unit == duration_units.end() || *count > (largest_parts[unit->part] - parts[unit->part]) / unit->size)
      return false;
    parts[unit->part] += *count * unit->size;
    rest.remove_prefix(end);
  }
  for (const uint64_t part : parts) append_variable(out, (2 * part) - (negative && part > 0 ? 1 : 0));
  return true;
}

std::string format_duration(std::string_view bytes) {
  WireReader in(bytes);
  bool negative = false;
  std::array<uint64_t, 3> parts{};
  for (uint64_t& part : parts) {
    const uint64_t zigzag = read_variable(in);
    negative |= zigzag % 2 == 1;
    part = (zigzag / 2) + (zigzag % 2);
  }
  std::string text = negative ? "-" : "";
  for (const DurationUnit& unit : duration_units) {
    if (unit.name == "w" || parts[unit.part] < unit.size) continue;
    text += fmt::format("{}{}", parts[unit.part] / unit.size, unit.name);
    parts[unit.part] %= unit.size;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace

bool encode(Kind kind, std::string_view text, std::string& out) {
  if (is_fixed_integer(kind)) return append_integer(parse_integer(text, *fixed_size(kind)), *fixed_size(kind), out);
  if (is_moment(kind)) return append_moment(kind, text, out);
  switch (kind) {
    case Kind::varint:
    case Kind::decimal:
      return append_big_number(kind, text, out);
    case Kind::float32:
      return append_float<float, int32_t>(text, out);
    case Kind::float64:
      return append_float<double, int64_t>(text, out);
    case Kind::boolean:
      return append_integer(parse_boolean(text), 1, out);
    case Kind::uuid:
    case Kind::timeuuid:
      return append_uuid(text, out);
    case Kind::blob:
      return append_blob(text, out);
    case Kind::inet:
      return append_address(text, out);
    case Kind::duration:
      return append_duration(text, out);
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
  if (is_fixed_integer(kind)) return std::to_string(integer);
  if (is_moment(kind)) return decode_moment(kind, integer);
  switch (kind) {
    case Kind::varint:
      return format_big_number(std::string(bytes), 0);
    case Kind::decimal: {
      const int64_t scale = WireReader(bytes).integer<int32_t>();
      return format_big_number(std::string(bytes.substr(4)), -scale);
    }
    case Kind::duration:
      return format_duration(bytes);
    case Kind::float32:
      return fmt::to_string(std::bit_cast<float>(static_cast<int32_t>(integer)));
    case Kind::float64:
      return fmt::to_string(std::bit_cast<double>(integer));
    case Kind::boolean:
      return integer != 0 ? "true" : "false";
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
