#include "aws/dynamodb/item_size.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::dynamodb {
namespace {

using Value = AttributeValue;

constexpr size_t max_digits = 38;
constexpr size_t max_number_bytes = 21;
constexpr size_t max_name_bytes = 65'535;

}  // namespace

std::optional<Decimal> parse_decimal(std::string_view text) {
  std::optional<Decimal> number = Decimal::parse(text);
  if (!number || number->digits.size() > max_digits || number->highest_power() > 125 || number->highest_power() < -130)
    return std::nullopt;
  return number;
}

SizeRules::SizeRules(std::string_view attribute) : attribute_(attribute) {
  if (attribute.empty() || attribute.size() > max_name_bytes || !is_utf8(attribute))
    throw refusal("has a name that DynamoDB refuses", "use 1 to 65,535 bytes of UTF-8");
}

Error SizeRules::refusal(std::string_view what, std::string remedy, Errc code) const {
  return {code, fmt::format("the attribute '{}' {}", attribute_.substr(0, 100), what), std::move(remedy)};
}

void SizeRules::check_depth(size_t depth) const {
  if (depth > max_nesting) throw refusal("is nested more than 32 levels deep", "flatten it", Errc::limit_exceeded);
}

Decimal SizeRules::checked_decimal(const Value::Number& number) const {
  if (std::optional<Decimal> parsed = parse_decimal(number.text)) return std::move(*parsed);
  throw refusal(fmt::format("holds '{}', which is not a DynamoDB number", number.text.substr(0, 60)),
                "keep to 38 digits and a magnitude from 1E-130 to under 1E+126, or use a string");
}

std::string SizeRules::identity_of(const AttributeValue& member) const {
  if (const auto* number = member.get_if<Value::Number>()) return checked_decimal(*number).text();
  const auto* binary = member.get_if<Value::Binary>();
  return binary != nullptr ? binary->bytes : std::get<std::string>(member.variant());
}

// Digits are stored in pairs that are aligned to the decimal point, so 1.5 takes a byte more than 15.
size_t SizeRules::size_of_number(const Value::Number& number) const {
  const Decimal parsed = checked_decimal(number);
  if (parsed.digits.empty()) return 1;
  const auto pairs = static_cast<size_t>((parsed.highest_power() >> 1) - (parsed.exponent >> 1) + 1);
  return std::min(max_number_bytes, pairs + (parsed.negative ? 2 : 1));
}

size_t SizeRules::size_of_text(const std::string& text) const {
  if (!is_utf8(text)) throw refusal("holds text that is not UTF-8", "store it as Binary");
  return text.size();
}

template <class Member>
size_t SizeRules::size_of_set(const std::vector<Member>& set) const {
  if (set.empty()) throw empty_set();
  std::set<std::string> seen;
  size_t bytes = 0;
  for (const Member& each : set) {
    const Value member(each);
    if (!seen.insert(identity_of(member)).second) throw repeated_member();
    bytes += size_of(member);
  }
  return bytes;
}

size_t SizeRules::size_of(const AttributeValue& value, size_t depth) const {
  check_depth(depth);
  if (const auto* text = value.get_if<std::string>()) return size_of_text(*text);
  if (const auto* number = value.get_if<Value::Number>()) return size_of_number(*number);
  if (const auto* binary = value.get_if<Value::Binary>()) return binary->bytes.size();
  if (const auto* set = value.get_if<Value::StringSet>()) return size_of_set(*set);
  if (const auto* set = value.get_if<Value::NumberSet>()) return size_of_set(*set);
  if (const auto* set = value.get_if<Value::BinarySet>()) return size_of_set(*set);
  size_t bytes = container_bytes;
  if (const auto* list = value.get_if<Value::List>()) {
    for (const Value& element : *list) bytes += element_bytes + size_of(element, depth + 1);
  } else if (const auto* map = value.get_if<Value::Map>()) {
    for (const auto& [name, element] : *map) bytes += element_bytes + size_of_text(name) + size_of(element, depth + 1);
  } else {
    return 1;  // NULL or BOOL.
  }
  return bytes;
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
