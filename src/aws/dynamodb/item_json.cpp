#include "aws/dynamodb/item_json.hpp"

#include "base/bytes.hpp"
#include "tailrace/error.hpp"

namespace tailrace::dynamodb {
namespace {

using Value = AttributeValue;

struct ContentWriter {
  JsonWriter& out;

  void operator()(Value::Null) const { out.value(true); }
  void operator()(bool flag) const { out.value(flag); }
  void operator()(const std::string& text) const { out.value(text); }
  void operator()(const Value::Number& number) const { out.value(number.text); }
  void operator()(const Value::Binary& binary) const { out.base64(binary.bytes); }
  void operator()(const Value::Map& map) const { write_item(out, map); }
  void operator()(const Value& element_of_list) const { write_value(out, element_of_list); }
  template <class Element>
  void operator()(const std::vector<Element>& elements) const {
    out.begin_array();
    for (const Element& element : elements) (*this)(element);
    out.end_array();
  }
};

std::string read_text(Json json) { return std::string(json.text()); }

Value::Number read_number(Json json) { return {read_text(json)}; }

Value::Binary read_binary(Json json) {
  std::optional<std::string> bytes = from_base64(json.text());
  if (!bytes) throw Error(Errc::corrupt_data, "a Binary attribute is not base64");
  return {std::move(*bytes)};
}

template <class Element>
std::vector<Element> read_each(Json json, Element (*read)(Json)) {
  std::vector<Element> elements;
  for (const Json& element : json.elements()) elements.push_back(read(element));
  return elements;
}

AttributeValue read_value(Json json) {
  for (const auto& [type, content] : json.members()) {
    if (type == "S") return read_text(content);
    if (type == "N") return read_number(content);
    if (type == "B") return read_binary(content);
    if (type == "BOOL") return content.boolean();
    if (type == "NULL") return {};
    if (type == "SS") return read_each(content, read_text);
    if (type == "NS") return read_each(content, read_number);
    if (type == "BS") return read_each(content, read_binary);
    if (type == "L") return read_each(content, read_value);
    if (type == "M") return read_item(content);
  }
  throw Error(Errc::corrupt_data, "an attribute has no DynamoDB type such as S or N");
}

}  // namespace

void write_content(JsonWriter& out, const AttributeValue& value) { std::visit(ContentWriter{out}, value.variant()); }

void write_value(JsonWriter& out, const AttributeValue& value) {
  write_content(out.begin_object().key(type_of(value)), value);
  out.end_object();
}

void write_item(JsonWriter& out, const Item& item) {
  out.begin_object();
  for (const auto& [name, value] : item) write_value(out.key(name), value);
  out.end_object();
}

Item read_item(Json json) {
  Item item;
  for (const auto& [name, value] : json.members()) item.emplace(name, read_value(value));
  return item;
}

std::optional<Item> read_item_if_present(Json json) { return json ? std::optional(read_item(json)) : std::nullopt; }

}  // namespace tailrace::dynamodb
