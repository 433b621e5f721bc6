#pragma once

#include <array>
#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "aws/cql/type.hpp"

namespace tailrace::cql {

using Timestamp = std::chrono::sys_time<std::chrono::microseconds>;

/// Reads a date with an optional time and offset: year first, or `31.12.2026`. Without an offset it is in UTC.
/// Unlike `parse_time` it keeps microseconds, and is quick enough for every row of a file.
std::optional<Timestamp> parse_calendar_time(std::string_view text);

/// Appends the protocol's encoding of the scalar that `text` spells, or returns false if it spells none. A timestamp,
/// date or time that is a number needs an `evident_unit`. A decimal loses its trailing zeros, and has at most 1,000
/// digits. Values that hold other values are not encoded: their text is appended.
bool encode(Kind kind, std::string_view text, std::string& out);

/// Spells a scalar as `encode` reads it. Throws `Errc::corrupt_data` if the bytes cannot be one.
std::string decode(Kind kind, std::string_view bytes);

/// The size of every value of the type, if that is fixed.
constexpr std::optional<size_t> fixed_size(Kind kind) {
  using enum Kind;
  switch (kind) {
    case boolean:
    case tinyint:
      return 1;
    case smallint:
      return 2;
    case int32:
    case float32:
    case date:
      return 4;
    case bigint:
    case counter:
    case float64:
    case time:
    case timestamp:
      return 8;
    case uuid:
    case timeuuid:
      return 16;
    default:
      return std::nullopt;
  }
}

/// A bigint as it is encoded. A smaller integer is the last of these bytes.
inline std::array<char, 8> big_endian(int64_t number) {
  return std::bit_cast<std::array<char, 8>>(std::endian::native == std::endian::little ? std::byteswap(number)
                                                                                       : number);
}

}  // namespace tailrace::cql
