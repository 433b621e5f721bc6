#include "tables/sinks/keyspaces/field_cell.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "aws/cql/composite.hpp"
#include "aws/cql/moment.hpp"
#include "aws/cql/value.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tables/rows/field_finder.hpp"
#include "tables/rows/keyspaces_size.hpp"

namespace tailrace::sinks {
namespace {

using cql::Kind;
using keys::Field;
using Form = Field::Form;

constexpr size_t max_left_out = 100;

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

}  // namespace

std::string CellConverter::moment(const cql::Type& type, const Field& field) const {
  std::string bytes;
  if (field.form != Form::number && cql::encode_written_moment(type.kind, field.text, bytes)) return bytes;
  if (!parse_number<double>(field.text)) refuse(type, field);
  const auto unit = time_unit_ ? time_unit_ : cql::evident_unit(type.kind, field.text);
  if (unit && cql::encode_counted_moment(type.kind, field.text, *unit, bytes)) return bytes;
  const char* fault = unit ? "is out of range in that unit" : "could count more than one unit";
  throw Error(Errc::invalid_argument, fmt::format("the {} {:.60} {}", cql::to_cql(type), field.text, fault),
              "say what it counts with --time-unit, or in the library with time_units");
}

std::string CellConverter::scalar(const cql::Type& type, const Field& field) const {
  if (cql::is_moment(type.kind)) return moment(type, field);
  // `1234` and `true` would pass for base64.
  if (type.kind == Kind::blob && field.form != Form::string) refuse(type, field);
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

void CellConverter::place(const Field& field, const std::string& path, const std::vector<std::string>& names,
                          std::vector<const Field*>& found) {
  auto named = std::ranges::find(names, path);
  if (named == names.end()) named = std::ranges::find(names, keys::normalize_name(path), keys::normalize_name);
  if (named != names.end()) {
    const Field* rival = std::exchange(found[static_cast<size_t>(named - names.begin())], &field);
    if (rival == nullptr) return;
    throw Error(Errc::invalid_argument, printable(fmt::format("both '{:.60}' and '{:.60}' could be the member '{}'",
                                                              rival->name, path, *named)));
  }
  const auto goes_on = [start = keys::normalize_name(path)](const std::string& name) {
    return !start.empty() && keys::normalize_name(name).starts_with(start);
  };
  if (field.form == Form::object && std::ranges::any_of(names, goes_on)) {
    field.for_each_child(
        [&](const Field& child) { place(child, fmt::format("{}.{}", path, child.name), names, found); });
  } else if (field.has_value() && left_out_.size() < max_left_out && !std::ranges::contains(left_out_, path)) {
    left_out_.push_back(path);
  }
}

std::vector<cql::Cell> CellConverter::members(const cql::Type& type, const Field& object) {
  std::vector<const Field*> fields(type.field_names.size());
  object.for_each_child([&](const Field& child) { place(child, std::string(child.name), type.field_names, fields); });
  std::vector<cql::Cell> parts(type.field_names.size());
  for (size_t member = 0; member < parts.size(); ++member) {
    try {
      if (fields[member] != nullptr) parts[member] = convert(type.arguments[member], *fields[member]);
    } catch (const Error&) {
      path_of_fault_.insert(0, "." + type.field_names[member]);
      throw;
    }
  }
  return parts;
}

std::vector<cql::Cell> CellConverter::elements(const cql::Type& type, const Field& field) {
  std::vector<cql::Cell> parts;
  size_t index = 0;
  field.for_each_child([&](const Field& child) {
    try {
      if (child.has_value() || type.kind == Kind::tuple) {
        if (type.kind == Kind::map) parts.emplace_back(convert(type.arguments.front(), child.name));
        parts.push_back(convert(cql::part_type(type, parts.size()), child));
      } else if (!keys::leaves_out_nulls(type.kind)) {
        refuse(type, field);  // Leaving it out would move the elements after it.
      }
    } catch (const Error&) {
      const bool is_member = type.kind == Kind::map;
      path_of_fault_.insert(0, is_member ? fmt::format(".{:.60}", child.name) : fmt::format("[{}]", index));
      throw;
    }
    ++index;
  });
  return parts;
}

cql::Cell CellConverter::convert(const cql::Type& type, const Field& field) {
  if (!field.has_value()) return std::nullopt;
  if (cql::is_scalar(type.kind)) return scalar(type, field);
  const bool has_names = type.kind == Kind::map || type.kind == Kind::user_defined;
  if (field.form != (has_names ? Form::object : Form::array)) refuse(type, field);
  std::vector<cql::Cell> parts = type.kind == Kind::user_defined ? members(type, field) : elements(type, field);
  if ((type.kind == Kind::tuple && parts.size() != type.arguments.size()) ||
      (type.kind == Kind::vector && std::to_string(parts.size()) != type.detail)) {
    refuse(type, field);
  }
  return cql::pack(type, std::move(parts));
}

std::string CellConverter::convert(const cql::Type& type, std::string_view text) {
  const Field plain{.text = text, .form = Form::string};
  if (cql::is_scalar(type.kind)) return scalar(type, plain);
  keys::JsonRowParser parser;
  keys::Row row;
  parser.parse(fmt::format(R"({{"value":{}}})", text), row);
  if (!row.fields.front().has_value()) refuse(type, plain);
  return convert(type, row.fields.front()).value_or("");
}

}  // namespace tailrace::sinks
