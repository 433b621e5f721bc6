#include "sinks/field_cell.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cql/composite.hpp"
#include "cql/value.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace tailrace::sinks {
namespace {

using cql::Kind;
using keys::Field;
using Form = Field::Form;

void write_json(JsonWriter& out, const Field& field) {
  if (field.form < Form::array) {
    field.form == Form::string ? out.value(field.text) : out.raw(field.has_value() ? field.text : "null");
    return;
  }
  const bool is_object = field.form == Form::object;
  is_object ? out.begin_object() : out.begin_array();
  field.for_each_child([&](const Field& child) { write_json(is_object ? out.key(child.name) : out, child); });
  is_object ? out.end_object() : out.end_array();
}

std::string json_of(const Field& field) {
  JsonWriter out;
  write_json(out, field);
  return out.take();
}

[[noreturn]] void refuse(const cql::Type& type, const Field& field) {
  throw Error(Errc::invalid_argument,
              fmt::format("{:.60} is not of the type {}", to_valid_utf8(json_of(field)), cql::to_cql(type)));
}

/// What the server checks beyond the encoding.
bool is_valid(Kind kind, std::string_view bytes) {
  if (kind == Kind::text) return is_utf8(bytes);
  if (kind == Kind::ascii) return std::ranges::none_of(bytes, [](char c) { return (c & 0x80) != 0; });
  return kind != Kind::timeuuid || (bytes[6] & 0xf0) == 0x10;
}

std::string scalar(const cql::Type& type, const Field& field) {
  std::string bytes;
  if (!field.is_scalar()) {
    if (type.kind != Kind::text && type.kind != Kind::ascii) refuse(type, field);
    bytes = json_of(field);
  } else if (!cql::encode(type.kind, field.text, bytes)) {
    refuse(type, field);
  }
  if (!is_valid(type.kind, bytes)) refuse(type, field);
  return bytes;
}

std::vector<cql::Cell> parts_of(const cql::Type& type, const Field& field) {
  std::vector<cql::Cell> parts(type.field_names.size());
  field.for_each_child([&](const Field& child) {
    if (type.kind != Kind::user_defined) {
      if (type.kind == Kind::map) parts.emplace_back(to_cell(type.arguments.front(), child.name));
      parts.push_back(to_cell(cql::part_type(type, parts.size()), child));
      return;
    }
    auto named = std::ranges::find(type.field_names, child.name);
    if (named == type.field_names.end()) named = std::ranges::find(type.field_names, to_lower(child.name));
    const auto position = static_cast<size_t>(named - type.field_names.begin());
    if (position < parts.size()) parts[position] = to_cell(type.arguments[position], child);
  });
  return parts;
}

}  // namespace

cql::Cell to_cell(const cql::Type& type, const Field& field) {
  if (!field.has_value()) return std::nullopt;
  if (cql::is_scalar(type.kind)) return scalar(type, field);
  const bool has_names = type.kind == Kind::map || type.kind == Kind::user_defined;
  if (field.form != (has_names ? Form::object : Form::array)) refuse(type, field);
  std::vector<cql::Cell> parts = parts_of(type, field);
  const bool takes_null = type.kind == Kind::tuple || type.kind == Kind::user_defined;
  if ((!takes_null && std::ranges::contains(parts, cql::Cell())) ||
      (type.kind == Kind::tuple && parts.size() != type.arguments.size()) ||
      (type.kind == Kind::vector && std::to_string(parts.size()) != type.detail)) {
    refuse(type, field);
  }
  return cql::pack(type, std::move(parts));
}

std::string to_cell(const cql::Type& type, std::string_view text) {
  const Field plain{.text = text, .form = Form::string};
  if (cql::is_scalar(type.kind)) return scalar(type, plain);
  keys::JsonRowParser parser;
  keys::Row row;
  parser.parse(fmt::format(R"({{"value":{}}})", text), row);
  if (!row.fields.front().has_value()) refuse(type, plain);
  return to_cell(type, row.fields.front()).value_or("");
}

}  // namespace tailrace::sinks
