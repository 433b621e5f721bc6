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

/// Adds the fields of one JSON text to a row.
///
/// Copying simdjson's iterators through memory costs more than the parsing does. They stay in registers only if no
/// function is called with one, which is why the small functions here must be inlined, and why an object that holds
/// only scalars has a loop of its own.
class FieldReader {
 public:
  FieldReader(std::string_view text, std::vector<Field>& fields)
      : has_escapes_(text.contains('\\')),
        is_flat_(!text.contains('[') && text.find('{', 1) == std::string_view::npos),
        fields_(fields) {}

  [[gnu::always_inline]] void add_document(ondemand::document& document) {
    if (!is_flat_) return add_members(document.get_object(), 1);
    ondemand::object object = document.get_object();
    for (auto&& member : object) add_scalar(name_of(member), member.value_unsafe().value());
  }

 private:
  using Member = simdjson::simdjson_result<ondemand::field>;

  [[gnu::always_inline]] std::string_view name_of(Member& member) const {
    if (member.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(member.error());
    const std::string_view name = member.value_unsafe().escaped_key();
    return has_escapes_ && name.contains('\\') ? member.value_unsafe().unescaped_key().value() : name;
  }

  void add_members(ondemand::object object, int depth) {
    for (auto&& member : object) add_value(name_of(member), member.value_unsafe().value(), depth);
  }

  void add_elements(ondemand::array array, int depth) {
    for (ondemand::value element : array) add_value({}, element, depth);
  }

  [[gnu::always_inline]] void add_value(std::string_view name, ondemand::value& value, int depth) {
    if (depth > max_depth) throw Error(Errc::limit_exceeded, "the JSON is nested more than 64 deep");
    const size_t position = fields_.size();
    switch (value.type()) {
      case ondemand::json_type::array:
        add(name, "", Form::array);
        add_elements(value.get_array(), depth + 1);
        break;
      case ondemand::json_type::object:
        add(name, "", Form::object);
        add_members(value.get_object(), depth + 1);
        break;
      default:
        return add_scalar(name, value);
    }
    fields_[position].descendants = static_cast<uint32_t>(fields_.size() - position - 1);
  }

  [[gnu::always_inline]] void add_scalar(std::string_view name, ondemand::value& value) {
    switch (value.type()) {
      case ondemand::json_type::string:
        return add(name, value.get_string().value(), Form::string);
      case ondemand::json_type::number: {
        std::string_view token = value.raw_json_token();
        if (token.back() <= ' ') token = trim(token);
        return add(name, token, Form::number);
      }
      case ondemand::json_type::boolean:
        return add(name, value.get_bool() ? "true" : "false", Form::boolean);
      default:
        if (!value.is_null()) throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
        add(name, "", Form::null);
    }
  }

  [[gnu::always_inline]] void add(std::string_view name, std::string_view text, Form form) {
    Field& field = fields_.emplace_back();
    field.name = name;
    field.text = text;
    field.form = form;
  }

  bool has_escapes_;
  bool is_flat_;
  std::vector<Field>& fields_;
};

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
    FieldReader(text, row.fields).add_document(document);
    if (!document.at_end()) throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
  } catch (const simdjson::simdjson_error& error) {
    throw Error(Errc::invalid_argument,
                std::string("this is not one JSON object (") + simdjson::error_message(error.error()) + ")",
                "put each object on a line of its own, as `jq -c` does");
  }
}

}  // namespace tailrace::keys
