#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/decimal.hpp"
#include "tailrace/item.hpp"

namespace tailrace::dynamodb {

inline constexpr size_t max_item_bytes = 409'600;
/// Counting the innermost scalar as a level.
inline constexpr size_t max_nesting = 32;

/// Nothing unless DynamoDB takes it: at most 38 digits, and a magnitude from 1E-130 to just under 1E+126.
std::optional<Decimal> parse_decimal(std::string_view text);

/// The bytes that count towards the item limit. Both throw `Errc::invalid_argument` for a value that DynamoDB would
/// refuse whatever its size, and `Errc::limit_exceeded` for one nested too deep.
size_t attribute_size(std::string_view name, const AttributeValue& value);
size_t item_size(const Item& item);

constexpr size_t write_units(size_t bytes) { return bytes == 0 ? 1 : (bytes + 1023) / 1024; }
/// For a strongly consistent read. An eventually consistent one costs half.
constexpr size_t read_units(size_t bytes) { return bytes == 0 ? 1 : (bytes + 4095) / 4096; }

}  // namespace tailrace::dynamodb
