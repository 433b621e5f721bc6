#include "advisor/input/item_row.hpp"

#include <fmt/format.h>

#include "advisor/request_fields.hpp"
#include "aws/dynamodb/item_json.hpp"
#include "aws/dynamodb/item_size.hpp"
#include "base/bytes.hpp"

namespace tailrace::keys {
namespace {

/// The member that names the type. Some SDKs write the other types beside it, as nulls.
const Field* typed_content(const Field& value) {
  const Field* content = nullptr;
  bool is_typed = value.form == Field::Form::object;
  value.for_each_child([&](const Field& member) {
    if (!member.has_value()) return;
    is_typed = is_typed && content == nullptr && std::ranges::contains(dynamodb::type_names, member.name);
    content = &member;
  });
  return is_typed ? content : nullptr;
}

std::string text_in(const Field& field) { return std::string(field.text); }
AttributeValue::Number number_in(const Field& field) { return {text_in(field)}; }

AttributeValue::Binary binary_in(const Field& field) {
  std::optional<std::string> bytes = from_base64(field.text);
  if (!bytes) refuse("a binary value is not base64");
  return {std::move(*bytes)};
}

template <class Element>
std::vector<Element> each_in(const Field& array, Element (*read)(const Field&)) {
  std::vector<Element> elements;
  array.for_each_child([&](const Field& element) { elements.push_back(read(element)); });
  return elements;
}

AttributeValue typed_value(const Field& value) {
  const Field* content = typed_content(value);
  if (content == nullptr) refuse(fmt::format("the attribute '{:.60}' has no DynamoDB type such as S or N", value.name));
  const std::string_view type = content->name;
  if (type == "S") return text_in(*content);
  if (type == "N") return number_in(*content);
  if (type == "B") return binary_in(*content);
  if (type == "BOOL") return content->text == "true";
  if (type == "SS") return each_in(*content, text_in);
  if (type == "NS") return each_in(*content, number_in);
  if (type == "BS") return each_in(*content, binary_in);
  if (type == "L") return each_in(*content, typed_value);
  if (type == "M") return typed_item(Members(*content));
  return {};
}

}  // namespace

bool is_typed_value(const Field& value) { return value.form == Field::Form::object && typed_content(value) != nullptr; }

bool is_typed_item(Members members) {
  bool is_typed = !members.empty();
  members.for_each([&](const Field& member) { is_typed = is_typed && is_typed_value(member); });
  return is_typed;
}

Item typed_item(Members members) {
  Item item;
  members.for_each([&](const Field& member) { item.emplace(member.name, typed_value(member)); });
  return item;
}

Image ItemRow::show(Item item, Image::Form form) {
  item_ = std::move(item);
  row_.fields.clear();
  member_bytes_.clear();
  texts_.clear();
  for (const auto& [name, value] : item_) {
    member_bytes_.push_back(static_cast<uint32_t>(dynamodb::attribute_size(name, value)));
    add(name, value);
  }
  return {&row_, form, member_bytes_};
}

void ItemRow::add(std::string_view name, const AttributeValue& value) {
  using Form = Field::Form;
  std::vector<Field>& fields = row_.fields;
  const auto add_scalar = [&]<class Scalar>(std::string_view own_name, const Scalar& scalar) {
    if constexpr (std::same_as<Scalar, std::string>) {
      fields.emplace_back(own_name, scalar, Form::string);
    } else if constexpr (std::same_as<Scalar, AttributeValue::Number>) {
      fields.emplace_back(own_name, scalar.text, Form::number);
    } else if constexpr (std::same_as<Scalar, AttributeValue::Binary>) {
      fields.emplace_back(own_name, texts_.emplace_back("0x" + to_hex(scalar.bytes)), Form::string);
    } else if constexpr (std::same_as<Scalar, bool>) {
      fields.emplace_back(own_name, scalar ? "true" : "false", Form::boolean);
    } else {
      fields.emplace_back(own_name, "", Form::null);
    }
  };
  const size_t position = fields.size();
  std::visit(
      [&]<class Content>(const Content& content) {
        if constexpr (std::same_as<Content, Item>) {
          fields.emplace_back(name, "", Form::object);
          for (const auto& [inner_name, inner] : content) add(inner_name, inner);
        } else if constexpr (std::same_as<Content, AttributeValue::List>) {
          fields.emplace_back(name, "", Form::array);
          for (const AttributeValue& element : content) add("", element);
        } else if constexpr (std::ranges::range<Content> && !std::same_as<Content, std::string>) {
          fields.emplace_back(name, "", Form::array);
          for (const auto& member : content) add_scalar("", member);
        } else {
          add_scalar(name, content);
        }
      },
      value.variant());
  fields[position].descendants = static_cast<uint32_t>(fields.size() - position - 1);
}

}  // namespace tailrace::keys
