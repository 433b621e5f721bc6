#include "items/plain_json.hpp"

#include <algorithm>
#include <array>
#include <istream>
#include <spanstream>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "dynamodb/item_json.hpp"
#include "dynamodb/item_size.hpp"
#include "tailrace/error.hpp"

namespace tailrace::items {
namespace {

using Value = AttributeValue;

/// Room for 256 MiB in base64.
constexpr size_t max_json_bytes = size_t{384} << 20;
/// The typed style takes two levels for each of DynamoDB's.
constexpr size_t max_json_depth = 2 * dynamodb::max_nesting + 4;

struct PlainWriter {
  JsonWriter& out;

  void operator()(Value::Null) const { out.raw("null"); }
  void operator()(bool flag) const { out.value(flag); }
  void operator()(const std::string& text) const { out.value(text); }
  void operator()(const Value::Binary& binary) const { out.base64(binary.bytes); }
  void operator()(const Value& value) const { std::visit(*this, value.variant()); }
  // DynamoDB takes spellings that JSON does not, such as `.5`.
  void operator()(const Value::Number& number) const {
    const auto decimal = dynamodb::parse_decimal(number.text);
    out.raw(!decimal || nlohmann::json::accept(number.text) ? number.text : decimal->text());
  }
  template <class Element>
  void operator()(const std::vector<Element>& elements) const {
    out.begin_array();
    for (const Element& element : elements) (*this)(element);
    out.end_array();
  }
  void operator()(const Value::Map& map) const {
    out.begin_object();
    for (const auto& [name, value] : map) PlainWriter{out.key(name)}(value);
    out.end_object();
  }
};

bool is_typed_value(const Value& value) {
  constexpr std::array<std::string_view, 10> types{"S", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "M"};
  const auto* map = value.get_if<Item>();
  return map != nullptr && map->size() == 1 && std::ranges::contains(types, map->begin()->first);
}

Item from_typed(const Item& json) {
  // As `aws dynamodb get-item` and exports to S3 wrap it.
  if (const auto inner = json.find("Item"); json.size() == 1 && inner != json.end()) {
    if (inner->second.get_if<Item>() && !is_typed_value(inner->second))
      return from_typed(*inner->second.get_if<Item>());
  }
  try {
    return dynamodb::read_item(JsonDocument(to_json(json, JsonStyle::plain)).root());
  } catch (const Error& error) {
    throw Error(Errc::invalid_argument, "this is not DynamoDB's typed JSON: " + error.cause(),
                R"(write values like {"S": "text"} and {"N": "1"}, or use plain JSON)");
  }
}

/// Counts the lines and bytes that the parser takes.
struct Cursor {
  std::streambuf& input;
  size_t line = 1;
  size_t item_bytes = 0;

  void advance() {
    if (input.sbumpc() == '\n') ++line;
    if (++item_bytes > max_json_bytes) {
      throw Error(Errc::limit_exceeded, "an item takes more than 384 MiB of JSON", "stream its largest value");
    }
  }
  bool at_end() const { return input.sgetc() == std::streambuf::traits_type::eof(); }
  /// Returns whether anything follows.
  bool skip_space() {
    while (!at_end() && std::string_view(" \t\r\n").contains(static_cast<char>(input.sgetc()))) advance();
    return !at_end();
  }
};

struct CursorIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return static_cast<char>(cursor->input.sgetc()); }
  CursorIterator& operator++() {
    cursor->advance();
    return *this;
  }
  /// It is only ever compared with the end.
  bool operator==(const CursorIterator&) const { return cursor->at_end(); }

  Cursor* cursor;
};

/// Builds items from the parser's events.
class Builder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Builder(bool allow_array, std::function<void(Item)> on_item)
      : allow_array_(allow_array), on_item_(std::move(on_item)) {}

  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(number_integer_t number) override { return add(number); }
  bool number_unsigned(number_unsigned_t number) override { return add(number); }
  bool number_float(number_float_t, const string_t& text) override {
    // The parser puts the locale's decimal mark in the text.
    Value::Number number{text};
    std::ranges::replace(number.text, ',', '.');
    return add(std::move(number));
  }
  bool string(string_t& text) override { return add(std::move(text)); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return open(Item()); }
  bool end_object() override { return close(); }
  bool start_array(size_t) override {
    if (open_.empty() && std::exchange(allow_array_, false)) return true;
    return open(Value::List());
  }
  bool end_array() override { return open_.empty() || close(); }
  bool key(string_t& name) override {
    open_.back().next_name = std::move(name);
    return true;
  }
  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    std::string_view what = error.what();
    what.remove_prefix(what.contains(" - ") ? what.find(" - ") + 3 : what.find("] ") + 2);
    what = what.substr(0, what.find("; last read")).substr(0, 200);
    throw Error(Errc::invalid_argument, fmt::format("not JSON: {}", what),
                what == "invalid literal"
                    ? "use UTF-8, put text in double quotes, and leave out comments, NaN and Infinity"
                    : "");
  }

 private:
  struct Container {
    Value value;
    std::string next_name{};
  };

  bool open(Value container) {
    if (open_.size() == max_json_depth)
      throw Error(Errc::limit_exceeded, "the item is nested more than 32 levels deep");
    open_.push_back({std::move(container)});
    return true;
  }

  bool close() {
    Value done = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(done));
  }

  bool add(Value value) {
    if (open_.empty()) {
      auto* item = std::get_if<Item>(&value.variant());
      if (item == nullptr)
        throw Error(Errc::invalid_argument, "an item must be a JSON object", R"(such as {"id": "a"})");
      on_item_(std::move(*item));
      return true;
    }
    auto& [container, name] = open_.back();
    if (auto* list = std::get_if<Value::List>(&container.variant())) {
      list->push_back(std::move(value));
    } else if (!std::get<Item>(container.variant()).emplace(name, std::move(value)).second) {
      throw Error(Errc::invalid_argument, fmt::format("the name '{}' occurs twice in one object", name.substr(0, 100)));
    }
    return true;
  }

  bool allow_array_;
  std::function<void(Item)> on_item_;
  std::vector<Container> open_;
};

void parse_one(Cursor& cursor, JsonStyle style, bool allow_array, const std::function<void(Item)>& on_item) {
  Builder builder(allow_array, [&](Item item) {
    cursor.item_bytes = 0;
    on_item(style == JsonStyle::typed ? from_typed(item) : std::move(item));
  });
  const CursorIterator next{&cursor};
  nlohmann::json::sax_parse(next, next, &builder, nlohmann::json::input_format_t::json, false);
}

}  // namespace

void read_items(std::istream& input, JsonStyle style, const std::function<void(Item)>& on_item) {
  Cursor cursor{*input.rdbuf()};
  try {
    while (cursor.skip_space()) parse_one(cursor, style, true, on_item);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("line {}: {}", cursor.line, error.cause()), error.remedy(),
                error.service_code());
  }
}

Item parse_item(std::string_view text, JsonStyle style) {
  std::ispanstream input(text);
  Cursor cursor{*input.rdbuf()};
  Item only;
  parse_one(cursor, style, false, [&only](Item item) { only = std::move(item); });
  if (cursor.skip_space()) throw Error(Errc::invalid_argument, "something follows the JSON object");
  return only;
}

std::string to_json(const Item& item, JsonStyle style) {
  JsonWriter out;
  if (style == JsonStyle::typed) {
    dynamodb::write_item(out, item);
  } else {
    PlainWriter{out}(item);
  }
  return out.take();
}

}  // namespace tailrace::items
