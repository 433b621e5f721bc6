#include "aws/dynamodb/item_size.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::dynamodb {
namespace {

using Value = AttributeValue;

constexpr size_t max_digits = 38;
constexpr size_t max_number_bytes = 21;
constexpr size_t max_name_bytes = 65'535;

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
    const auto pairs = static_cast<size_t>((parsed.highest_power() >> 1) - (parsed.exponent >> 1) + 1);
    return std::min(max_number_bytes, pairs + (parsed.negative ? 2 : 1));
  }

  std::string_view identity(const std::string& text) const { return text; }
  std::string_view identity(const Value::Binary& binary) const { return binary.bytes; }
  std::string identity(const Value::Number& number) const { return decimal(number).text(); }

  void check_set(bool is_empty, bool repeats_member) const {
    if (is_empty) refuse("holds an empty set", "leave it out, or use a list");
    if (repeats_member) refuse("holds a set with a repeated member", "use a list");
  }
  void check_depth(size_t reached) const {
    if (reached > max_nesting) refuse("is nested more than 32 levels deep", "flatten it", Errc::limit_exceeded);
  }

  template <class Member>
  size_t operator()(const std::vector<Member>& set) const {
    check_set(set.empty(), false);
    std::set<decltype(identity(set.front()))> seen;
    size_t bytes = 0;
    for (const Member& member : set) {
      check_set(false, !seen.insert(identity(member)).second);
      bytes += (*this)(member);
    }
    return bytes;
  }

  size_t element(const Value& value) const {
    check_depth(depth + 1);
    return SizeRules::element_bytes + std::visit(Sizer{attribute, depth + 1}, value.variant());
  }
  size_t operator()(const Value::List& list) const {
    size_t bytes = SizeRules::container_bytes;
    for (const Value& value : list) bytes += element(value);
    return bytes;
  }
  size_t operator()(const Value::Map& map) const {
    size_t bytes = SizeRules::container_bytes;
    for (const auto& [name, value] : map) bytes += (*this)(name) + element(value);
    return bytes;
  }
};

}  // namespace

std::optional<Decimal> parse_decimal(std::string_view text) {
  std::optional<Decimal> number = Decimal::parse(text);
  if (!number || number->digits.size() > max_digits || number->highest_power() > 125 || number->highest_power() < -130)
    return std::nullopt;
  return number;
}

SizeRules::SizeRules(std::string_view attribute) : attribute_(attribute) {
  if (attribute.empty() || attribute.size() > max_name_bytes || !is_utf8(attribute))
    Sizer{attribute}.refuse("has a name that DynamoDB refuses", "use 1 to 65,535 bytes of UTF-8");
}

size_t SizeRules::size_of(const AttributeValue& value) const { return std::visit(Sizer{attribute_}, value.variant()); }

std::string SizeRules::identity_of(const AttributeValue& member) const {
  if (const auto* number = member.get_if<Value::Number>()) return Sizer{attribute_}.identity(*number);
  const auto* binary = member.get_if<Value::Binary>();
  return binary != nullptr ? binary->bytes : std::get<std::string>(member.variant());
}

void SizeRules::check_depth(size_t depth) const { Sizer{attribute_}.check_depth(depth); }

void SizeRules::check_set(bool is_empty, bool repeats_member) const {
  Sizer{attribute_}.check_set(is_empty, repeats_member);
}

size_t attribute_size(std::string_view name, const AttributeValue& value) {
  return name.size() + SizeRules(name).size_of(value);
}

size_t item_size(const Item& item) {
  size_t bytes = 0;
  for (const auto& [name, value] : item) bytes += attribute_size(name, value);
  return bytes;
}

}  // namespace tailrace::dynamodb
