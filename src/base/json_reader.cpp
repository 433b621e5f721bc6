#include <bit>

#include <simdjson.h>

#include "base/json.hpp"
#include "tailrace/error.hpp"

namespace tailrace {
namespace {

namespace dom = simdjson::dom;

template <class T>
T expect(simdjson::simdjson_result<T> result, const char* wanted) {
  T value{};
  if (std::move(result).get(value) != simdjson::SUCCESS) {
    throw Error(Errc::corrupt_data, std::string("the JSON has another type where ") + wanted + " should be");
  }
  return value;
}

}  // namespace

Json::Json(const dom::element& element) : element_(std::bit_cast<std::array<uintptr_t, 2>>(element)) {}

dom::element Json::element() const {
  if (!element_) throw Error(Errc::corrupt_data, "the JSON lacks a required member");
  return std::bit_cast<dom::element>(*element_);
}

Json::Type Json::type() const {
  if (!element_) return Type::null;
  switch (element().type()) {
    case dom::element_type::NULL_VALUE:
      return Type::null;
    case dom::element_type::BOOL:
      return Type::boolean;
    case dom::element_type::STRING:
      return Type::string;
    case dom::element_type::ARRAY:
      return Type::array;
    case dom::element_type::OBJECT:
      return Type::object;
    default:
      return Type::number;
  }
}

Json Json::operator[](std::string_view name) const {
  dom::element member;
  return element_ && element()[name].get(member) == simdjson::SUCCESS ? Json(member) : Json();
}

std::string_view Json::text() const { return expect(element().get_string(), "a string"); }
double Json::number() const { return expect(element().get_double(), "a number"); }
int64_t Json::integer() const { return expect(element().get_int64(), "an integer"); }
bool Json::boolean() const { return expect(element().get_bool(), "true or false"); }
std::string Json::dump() const { return element_ ? simdjson::minify(element()) : "null"; }

std::vector<Json> Json::elements() const {
  std::vector<Json> all;
  if (!*this) return all;
  const dom::array array = expect(element().get_array(), "an array");
  all.reserve(array.size());
  for (const dom::element each : array) all.push_back(Json(each));
  return all;
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> all;
  if (!*this) return all;
  const dom::object object = expect(element().get_object(), "an object");
  all.reserve(object.size());
  for (const auto [name, value] : object) all.emplace_back(name, Json(value));
  return all;
}

JsonDocument::JsonDocument(std::string_view text) {
  auto parser = std::make_shared<dom::parser>();
  dom::element root;
  if (const auto error = parser->parse(text.data(), text.size()).get(root)) {
    // A lack of memory must not be reported as bad JSON, which could send a good record to the dead letters.
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    throw Error(Errc::corrupt_data, std::string("not valid JSON: ") + simdjson::error_message(error));
  }
  root_ = Json(root);
  storage_ = std::move(parser);
}

}  // namespace tailrace
