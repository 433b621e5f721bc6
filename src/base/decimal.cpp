#include "base/decimal.hpp"

#include <tuple>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace {
namespace {

constexpr int64_t max_plain_zeros = 1000;

/// Removes a leading sign, and returns whether it was a minus.
bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

}  // namespace

std::optional<Decimal> Decimal::parse(std::string_view text) {
  Decimal number{.negative = take_sign(text)};
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    std::string_view power = text.substr(mark + 1);
    const bool below_one = take_sign(power);
    const std::optional<uint32_t> magnitude = parse_number<uint32_t>(power);
    if (!magnitude) return std::nullopt;
    number.exponent = below_one ? -int64_t{*magnitude} : int64_t{*magnitude};
    text = text.substr(0, mark);
  }
  number.digits = text;
  if (const size_t point = text.find('.'); point != std::string_view::npos) {
    number.digits.erase(point, 1);
    number.exponent -= static_cast<int64_t>(number.digits.size() - point);
  }
  if (!all_digits(number.digits)) return std::nullopt;

  number.digits.erase(0, number.digits.find_first_not_of('0'));
  if (number.digits.empty()) return Decimal{};
  for (; number.digits.back() == '0'; ++number.exponent) number.digits.pop_back();
  return number;
}

std::string Decimal::text() const {
  return digits.empty() ? "0" : fmt::format("{}{}E{}", negative ? "-" : "", digits, exponent);
}

std::string Decimal::plain_text() const {
  if (digits.empty() || exponent > max_plain_zeros || highest_power() < -max_plain_zeros) return text();
  std::string plain = digits;
  if (exponent >= 0) {
    plain.append(static_cast<size_t>(exponent), '0');
  } else {
    const auto places = static_cast<size_t>(-exponent);
    if (plain.size() <= places) plain.insert(0, places + 1 - plain.size(), '0');
    plain.insert(plain.size() - places, 1, '.');
  }
  return negative ? "-" + plain : plain;
}

std::strong_ordering Decimal::operator<=>(const Decimal& other) const {
  if (negative != other.negative) return other.negative <=> negative;
  const auto magnitude = [](const Decimal& number) {
    return std::tuple(!number.digits.empty(), number.highest_power(), std::string_view(number.digits));
  };
  return negative ? magnitude(other) <=> magnitude(*this) : magnitude(*this) <=> magnitude(other);
}

}  // namespace tailrace
