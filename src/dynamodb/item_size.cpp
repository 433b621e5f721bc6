#include "dynamodb/item_size.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "support/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::dynamodb {
namespace {

using Value = AttributeValue;

constexpr size_t max_digits = 38;
constexpr size_t max_number_bytes = 21;
constexpr size_t max_name_bytes = 65'535;
constexpr size_t container_overhead = 3;

/// Removes a leading sign, and returns whether it was a minus.
bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

int64_t highest_power(const Decimal& number) { return number.exponent + std::ssize(number.digits) - 1; }

struct Sizer {
  std::string_view attribute;
  size_t depth = 1;

  [[noreturn]] void refuse(std::string_view what, std::string remedy, Errc code = Errc::invalid_argument) const {
    throw Error(code, fmt::format("the attribute '{}' {}", attribute.substr(0, 100), what), std::move(remedy));
  }

  Decimal decimal(const Value::Number& number) const {
    std::optional<Decimal> parsed = parse_decimal(number.text);
    if (!parsed) {
      refuse(fmt::format("holds '{}', which is not a DynamoDB number", number.text.substr(0, 60)),
             "keep to 38 digits and a magnitude from 1E-130 to under 1E+126, or use a string");
    }
    return std::move(*parsed);
  }

  size_t operator()(Value::Null) const { return 1; }
  size_t operator()(bool) const { return 1; }
  size_t operator()(const Value::Binary& binary) const { return binary.bytes.size(); }
  size_t operator()(const std::string& text) const {
    if (!is_utf8(text)) refuse("holds text that is not UTF-8", "store it as Binary");
    return text.size();
  }
  // Digits are stored in pairs that are aligned to the decimal point, so 1.5 takes a byte more than 15.
  size_t operator()(const Value::Number& number) const {
    const Decimal parsed = decimal(number);
    if (parsed.digits.empty()) return 1;
    const auto pairs = static_cast<size_t>((highest_power(parsed) >> 1) - (parsed.exponent >> 1) + 1);
    return std::min(max_number_bytes, pairs + (parsed.negative ? 2 : 1));
  }

  std::string_view identity(const std::string& text) const { return text; }
  std::string_view identity(const Value::Binary& binary) const { return binary.bytes; }
  std::string identity(const Value::Number& number) const { return decimal(number).text(); }

  template <class Member>
  size_t operator()(const std::vector<Member>& set) const {
    if (set.empty()) refuse("holds an empty set", "leave it out, or use a list");
    std::set<decltype(identity(set.front()))> seen;
    size_t bytes = 0;
    for (const Member& member : set) {
      if (!seen.insert(identity(member)).second) refuse("holds a set with a repeated member", "use a list");
      bytes += (*this)(member);
    }
    return bytes;
  }

  size_t element(const Value& value) const {
    if (depth == max_nesting) refuse("is nested more than 32 levels deep", "flatten it", Errc::limit_exceeded);
    return 1 + std::visit(Sizer{attribute, depth + 1}, value.variant());
  }
  size_t operator()(const Value::List& list) const {
    size_t bytes = container_overhead;
    for (const Value& value : list) bytes += element(value);
    return bytes;
  }
  size_t operator()(const Value::Map& map) const {
    size_t bytes = container_overhead;
    for (const auto& [name, value] : map) bytes += (*this)(name) + element(value);
    return bytes;
  }
};

}  // namespace

std::string Decimal::text() const {
  return digits.empty() ? "0" : fmt::format("{}{}E{}", negative ? "-" : "", digits, exponent);
}

std::optional<Decimal> parse_decimal(std::string_view text) {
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
  if (number.digits.empty() || !all_digits(number.digits)) return std::nullopt;

  number.digits.erase(0, number.digits.find_first_not_of('0'));
  if (number.digits.empty()) return Decimal{};
  for (; number.digits.back() == '0'; ++number.exponent) number.digits.pop_back();
  const int64_t power = highest_power(number);
  if (number.digits.size() > max_digits || power > 125 || power < -130) return std::nullopt;
  return number;
}

size_t attribute_size(std::string_view name, const AttributeValue& value) {
  const Sizer sizer{name};
  if (name.empty() || name.size() > max_name_bytes || !is_utf8(name)) {
    sizer.refuse("has a name that DynamoDB refuses", "use 1 to 65,535 bytes of UTF-8");
  }
  return name.size() + std::visit(sizer, value.variant());
}

size_t item_size(const Item& item) {
  size_t bytes = 0;
  for (const auto& [name, value] : item) bytes += attribute_size(name, value);
  return bytes;
}

}  // namespace tailrace::dynamodb
