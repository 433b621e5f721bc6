// A duration is three signed variable-length integers: months, days and nanoseconds.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include <fmt/format.h>

#include "aws/cql/value.hpp"
#include "aws/cql/wire.hpp"
#include "base/text.hpp"

namespace tailrace::cql {
namespace {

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

}  // namespace

bool encode_duration(std::string_view text, std::string& out) {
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

std::string decode_duration(std::string_view bytes) {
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

}  // namespace tailrace::cql
