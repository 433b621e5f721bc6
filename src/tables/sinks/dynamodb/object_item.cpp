#include "tables/sinks/dynamodb/object_item.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/dynamodb/item_size.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"
#include "tailrace/item_json.hpp"

namespace tailrace::sinks {
namespace {

/// Whether the text begins with the escape of a UTF-16 surrogate whose second digit is one of these.
bool is_surrogate(std::string_view text, std::string_view digits) {
  return text.size() >= 6 && (text.starts_with("\\ud") || text.starts_with("\\uD")) && digits.contains(text[3]);
}

/// JSON allows half of a surrogate pair, which is what cutting a JavaScript string through an emoji leaves. UTF-8 has
/// no spelling for it, so its escape is made plain text.
std::string with_lone_surrogates_as_text(std::string_view json) {
  constexpr std::string_view high = "89abAB";
  constexpr std::string_view low = "cdefCDEF";
  std::string mended;
  while (!json.empty()) {
    size_t length = json.front() == '\\' ? 2 : 1;
    if (is_surrogate(json, high) && is_surrogate(json.substr(6), low)) {
      length = 12;
    } else if (is_surrogate(json, high) || is_surrogate(json, low)) {
      mended += '\\';
    }
    mended += json.substr(0, length);
    json.remove_prefix(std::min(length, json.size()));
  }
  return mended;
}

/// DynamoDB refuses a value that is nested too deep, or has an empty name within it.
bool has_storable_shape(const keys::Field& field, size_t depth = 1) {
  bool storable = depth <= dynamodb::max_nesting;
  field.for_each_child([&](const keys::Field& child) {
    storable = storable && (field.form == keys::Field::Form::array || !child.name.empty()) &&
               has_storable_shape(child, depth + 1);
  });
  return storable;
}

/// Converts one member of the record.
struct MemberConverter {
  std::string_view member;
  Alterations& alterations;
  bool keeps_any_number = false;

  void note(std::string_view what) const {
    std::string alteration = printable(fmt::format("the field '{:.100}' {}", member, what));
    if (alterations.empty() || alterations.back() != alteration) alterations.push_back(std::move(alteration));
  }

  void add(Item& map, std::string_view name, AttributeValue value) const {
    if (!map.insert_or_assign(std::string(name), std::move(value)).second)
      note("or a name within it occurs twice, and the last value is stored");
  }

  AttributeValue convert(const keys::Field& field) const {
    using enum keys::Field::Form;
    if (field.form == object) {
      Item map;
      field.for_each_child([&](const keys::Field& child) { add(map, child.name, convert(child)); });
      return map;
    }
    if (field.form == array) {
      AttributeValue::List list;
      field.for_each_child([&](const keys::Field& child) { list.push_back(convert(child)); });
      return list;
    }
    if (!field.has_value()) return {};
    if (field.form == boolean) return field.text == "true";
    if (field.form == number) {
      if (keeps_any_number || dynamodb::parse_decimal(field.text))
        return AttributeValue::Number{std::string(field.text)};
      note("has a number beyond DynamoDB's range or its 38 digits, which is stored as its exact text");
    }
    return std::string(field.text);
  }
};

std::string json_text_of(AttributeValue value) {
  constexpr std::string_view opening = R"({"":)";
  const std::string wrapped = to_json({{"", std::move(value)}}, JsonStyle::plain);
  return wrapped.substr(opening.size(), wrapped.size() - opening.size() - 1);
}

/// What follows the opening brace, if the data has one.
std::optional<std::string_view> after_opening_brace(std::string_view data) {
  data = trim(without_byte_order_mark(data));
  return data.starts_with('{') ? std::optional(trim(data.substr(1))) : std::nullopt;
}

}  // namespace

bool begins_as_object(std::string_view data) {
  const std::string_view members = after_opening_brace(data).value_or("");
  const size_t name_end = members.find('"', 1);
  return members.starts_with('"') && name_end != std::string_view::npos &&
         std::ranges::none_of(members.substr(0, name_end), [](unsigned char c) { return c < ' '; }) &&
         trim(members.substr(name_end + 1)).starts_with(':');
}

void parse_object(keys::JsonRowParser& parser, std::string_view data, keys::Row& row, Alterations& alterations) {
  // The parser copies its input, which for megabytes of other data would be wasted.
  if (!after_opening_brace(data)) throw Error(Errc::invalid_argument, "it is not a JSON object");
  try {
    parser.parse(data, row);
  } catch (const Error&) {
    const std::string mended = with_lone_surrogates_as_text(data);
    if (mended.size() == data.size()) throw;
    parser.parse(mended, row);
    alterations.emplace_back("a string has half of a surrogate pair, which is stored as the text of its escape");
  }
}

AttributeValue attribute_of(std::string_view name, const keys::Field& field, Alterations& alterations) {
  const bool as_json = !has_storable_shape(field);
  const MemberConverter converter{name, alterations, as_json};
  AttributeValue value = converter.convert(field);
  if (!as_json) return value;
  converter.note("is nested more than 32 deep or has an empty name within it, and is stored as its JSON text");
  return json_text_of(std::move(value));
}

Item attributes_of(const keys::Row& row, Alterations& alterations) {
  Item item;
  row.for_each_member([&](const keys::Field& member) {
    MemberConverter{member.name, alterations}.add(item, member.name, attribute_of(member.name, member, alterations));
  });
  return item;
}

}  // namespace tailrace::sinks
