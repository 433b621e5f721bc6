#include "simulation/fakes/attribute.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "simulation/world/service.hpp"

namespace tailrace::simulation {
namespace {

using Type = Attribute::Type;
__extension__ using Wide = __int128;

constexpr std::array<std::string_view, 10> type_names = {"S", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "M"};
constexpr size_t max_digits = 38;

/// `digits`, which has no zero at either end, times ten to the `exponent`.
struct Decimal {
  bool negative = false;
  std::string digits;
  int exponent = 0;

  int magnitude() const { return static_cast<int>(digits.size()) + exponent; }
  int sign() const { return digits.empty() ? 0 : 1 - (2 * static_cast<int>(negative)); }
};

Decimal parse_decimal(std::string_view text) {
  Decimal number{.negative = text.starts_with('-')};
  if (number.negative || text.starts_with('+')) text.remove_prefix(1);
  std::optional<int16_t> exponent = 0;
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    exponent = parse_number<int16_t>(text.substr(mark + (text.substr(mark + 1).starts_with('+') ? 2 : 1)));
    text = text.substr(0, mark);
  }
  const size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  number.digits.append(text.substr(0, point)).append(fraction);
  if (!exponent || number.digits.empty() || !all_digits(number.digits)) {
    refuse_as_invalid("A value provided cannot be converted into a number");
  }
  number.exponent = *exponent - static_cast<int>(fraction.size());
  for (; number.digits.ends_with('0'); ++number.exponent) number.digits.pop_back();
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  if (number.digits.empty()) return {};
  if (number.digits.size() > max_digits || number.magnitude() > 126 || number.magnitude() < -129) {
    refuse_as_invalid("The number is outside the supported precision or range");
  }
  return number;
}

std::string plain(const Decimal& number) {
  if (number.digits.empty()) return "0";
  std::string text = number.digits;
  if (number.exponent >= 0) {
    text.append(static_cast<size_t>(number.exponent), '0');
  } else if (number.magnitude() > 0) {
    text.insert(static_cast<size_t>(number.magnitude()), ".");
  } else {
    text = "0." + std::string(static_cast<size_t>(-number.magnitude()), '0') + text;
  }
  return number.negative ? "-" + text : text;
}

Wide scaled(const Decimal& number, int exponent) {
  if (number.magnitude() - exponent > static_cast<int>(max_digits) - 1) refuse_as_invalid("Number overflow");
  Wide value = 0;
  for (const char digit : number.digits) value = (value * 10) + (digit - '0');
  for (int place = exponent; place < number.exponent; ++place) value *= 10;
  return value * number.sign();
}

Attribute parse_scalar(Type type, std::string_view text) {
  if (type == Type::number) return {.type = type, .text = plain(parse_decimal(text))};
  if (type == Type::string) return {.type = type, .text = std::string(text)};
  std::optional<std::string> bytes = from_base64(text);
  if (!bytes) throw Refusal("SerializationException", "Binary is not valid base64");
  return {.type = type, .text = std::move(*bytes)};
}

Attribute parse_set(Type type, Json elements) {
  const auto element_type = static_cast<Type>(static_cast<int>(type) - static_cast<int>(Type::string_set));
  Attribute set{.type = type};
  for (const Json element : elements.elements()) set.children.push_back(parse_scalar(element_type, element.text()));
  std::ranges::sort(set.children, {}, &Attribute::text);
  if (set.children.empty()) refuse_as_invalid("A set may not be empty");
  if (std::ranges::adjacent_find(set.children) != set.children.end()) refuse_as_invalid("The set contains duplicates");
  return set;
}

void write_content(const Attribute& value, JsonWriter& out) {
  if (value.type == Type::binary) {
    out.base64(value.text);
  } else if (value.type == Type::boolean || value.type == Type::null) {
    out.raw(value.text);
  } else if (value.type == Type::string || value.type == Type::number) {
    out.value(value.text);
  } else if (value.type == Type::map) {
    out.begin_object();
    for (const Attribute& member : value.children) member.write(out.key(member.name));
    out.end_object();
  } else {
    out.begin_array();
    for (const Attribute& element : value.children) value.is_set() ? write_content(element, out) : element.write(out);
    out.end_array();
  }
}

auto place_of(auto& children, std::string_view member) {
  return std::ranges::lower_bound(children, member, {},
                                  [](const Attribute& each) -> std::string_view { return each.name; });
}

}  // namespace

Attribute Attribute::parse(Json typed) {
  const auto members = typed.members();
  const auto* known = members.size() == 1 ? std::ranges::find(type_names, members[0].first) : type_names.end();
  if (known == type_names.end()) refuse_as_invalid("An AttributeValue must contain exactly one supported datatype");
  const Json content = members[0].second;
  Attribute value{.type = static_cast<Type>(known - type_names.begin())};
  if (value.type <= Type::binary) return parse_scalar(value.type, content.text());
  if (value.is_set()) return parse_set(value.type, content);
  if (value.type == Type::map) return parse_item(content);
  if (value.type == Type::list) {
    for (const Json element : content.elements()) value.children.push_back(parse(element));
  } else {
    value.text = content.boolean() ? "true" : "false";
  }
  return value;
}

Attribute Attribute::parse_item(Json members) {
  Attribute item;
  for (const auto& [member, typed] : members.members()) item.set(member, parse(typed));
  return item;
}

void Attribute::write(JsonWriter& out) const {
  write_content(*this, out.begin_object().key(type_name()));
  out.end_object();
}

std::string Attribute::item_json() const {
  JsonWriter out;
  write_content(*this, out);
  return out.take();
}

std::string_view Attribute::type_name() const { return type_names.at(static_cast<size_t>(type)); }

size_t Attribute::bytes() const {
  if (type == Type::number) return ((parse_decimal(text).digits.size() + 1) / 2) + 1;
  if (type == Type::boolean || type == Type::null) return 1;
  size_t total = text.size() + (type >= Type::list ? 3 + children.size() : 0);
  for (const Attribute& child : children) total += child.name.size() + child.bytes();
  return total;
}

const Attribute* Attribute::find(std::string_view member) const {
  const auto found = place_of(children, member);
  return type == Type::map && found != children.end() && found->name == member ? &*found : nullptr;
}

Attribute* Attribute::find(std::string_view member) {
  return const_cast<Attribute*>(std::as_const(*this).find(member));
}

std::string_view Attribute::text_of(std::string_view member) const {
  const Attribute* found = find(member);
  return found != nullptr ? std::string_view(found->text) : std::string_view();
}

void Attribute::set(std::string_view member, Attribute value) {
  value.name = member;
  if (Attribute* existing = find(member)) {
    *existing = std::move(value);
  } else {
    children.insert(place_of(children, member), std::move(value));
  }
}

void Attribute::erase(std::string_view member) {
  if (find(member) != nullptr) children.erase(place_of(children, member));
}

bool Attribute::operator==(const Attribute& other) const {
  const auto same = [](const Attribute& left, const Attribute& right) {
    return left.name == right.name && left == right;
  };
  return type == other.type && text == other.text && std::ranges::equal(children, other.children, same);
}

std::partial_ordering compare(const Attribute& left, const Attribute& right) {
  if (left.type != right.type || left.type > Type::binary) return std::partial_ordering::unordered;
  if (left.type != Type::number) return left.text <=> right.text;
  Decimal first = parse_decimal(left.text);
  Decimal second = parse_decimal(right.text);
  if (first.sign() != second.sign()) return first.sign() <=> second.sign();
  if (first.negative) std::swap(first, second);
  if (first.magnitude() != second.magnitude()) return first.magnitude() <=> second.magnitude();
  return first.digits <=> second.digits;
}

Attribute add_numbers(const Attribute& left, const Attribute& right, bool subtract) {
  if (left.type != Type::number || right.type != Type::number) {
    refuse_as_invalid("An operand in the update expression has an incorrect data type");
  }
  const Decimal first = parse_decimal(left.text);
  const Decimal second = parse_decimal(right.text);
  const int exponent = std::min(first.exponent, second.exponent);
  const Wide sum = scaled(first, exponent) + (scaled(second, exponent) * (subtract ? -1 : 1));
  return parse_scalar(Type::number, fmt::format("{}e{}", sum, exponent));
}

}  // namespace tailrace::simulation
