#include <algorithm>
#include <string>

#include <simdjson.h>

#include "base/text.hpp"
#include "tables/rows/row.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {
namespace {

namespace ondemand = simdjson::ondemand;
using Form = Field::Form;

constexpr int max_depth = 64;

void add_value(std::string_view name, ondemand::value& value, int depth, std::vector<Field>& fields);

void add_members(ondemand::object object, int depth, std::vector<Field>& fields) {
  // By reference, since copying simdjson's iterators costs more than the parsing.
  for (auto&& member : object) {
    if (member.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(member.error());
    ondemand::field& field = member.value_unsafe();
    std::string_view name = field.escaped_key();
    if (std::ranges::contains(name, '\\')) name = field.unescaped_key();
    add_value(name, field.value(), depth, fields);
  }
}

void add_value(std::string_view name, ondemand::value& value, int depth, std::vector<Field>& fields) {
  if (depth > max_depth) throw Error(Errc::limit_exceeded, "the JSON is nested more than 64 deep");
  const size_t position = fields.size();
  switch (value.type()) {
    case ondemand::json_type::string:
      fields.emplace_back(name, value.get_string().value(), Form::string);
      return;
    case ondemand::json_type::number: {
      const std::string_view token = value.raw_json_token();
      fields.emplace_back(name, token.back() > ' ' ? token : trim(token), Form::number);
      return;
    }
    case ondemand::json_type::boolean:
      fields.emplace_back(name, value.get_bool() ? "true" : "false", Form::boolean);
      return;
    case ondemand::json_type::array:
      fields.emplace_back(name, "", Form::array);
      for (ondemand::value element : value.get_array()) add_value({}, element, depth + 1, fields);
      break;
    case ondemand::json_type::object:
      fields.emplace_back(name, "", Form::object);
      add_members(value.get_object(), depth + 1, fields);
      break;
    default:
      if (!value.is_null()) throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
      fields.emplace_back(name, "", Form::null);
  }
  fields[position].descendants = static_cast<uint32_t>(fields.size() - position - 1);
}

}  // namespace

struct JsonRowParser::Buffers {
  ondemand::parser parser;
  std::string padded;
};

JsonRowParser::JsonRowParser() : buffers_(std::make_unique<Buffers>()) {}
JsonRowParser::~JsonRowParser() = default;

void JsonRowParser::parse(std::string_view text, Row& row) {
  row.fields.clear();
  row.bytes = text.size();
  text = without_byte_order_mark(text);
  std::string& padded = buffers_->padded;
  padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
  try {
    ondemand::document document = buffers_->parser.iterate(padded.data(), text.size(), padded.size());
    add_members(document.get_object(), 1, row.fields);
    if (!document.at_end()) throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
  } catch (const simdjson::simdjson_error& error) {
    throw Error(Errc::invalid_argument,
                std::string("this is not one JSON object (") + simdjson::error_message(error.error()) + ")",
                "put each object on a line of its own, as `jq -c` does");
  }
}

}  // namespace tailrace::keys
