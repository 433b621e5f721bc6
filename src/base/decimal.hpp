#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tailrace {

/// A number of any size, in one form: `0042.1200` and `4212e-2` are the same.
struct Decimal {
  bool negative = false;
  /// Without zeros at either end, so empty for zero.
  std::string digits;
  /// The power of ten of the last digit.
  int64_t exponent = 0;

  static std::optional<Decimal> parse(std::string_view text);

  int64_t highest_power() const { return exponent + std::ssize(digits) - 1; }
  /// As in `4212E-2`.
  std::string text() const;
  /// As in `42.12`, unless that would take more than 1,000 zeros.
  std::string plain_text() const;

  bool operator==(const Decimal&) const = default;
  std::strong_ordering operator<=>(const Decimal& other) const;
};

}  // namespace tailrace
