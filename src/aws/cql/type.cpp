#include "aws/cql/type.hpp"

#include <algorithm>
#include <array>

namespace tailrace::cql {
namespace {

// In the order of Kind.
constexpr auto type_names = std::to_array<std::string_view>(
    {"ascii",  "bigint", "blob", "boolean",  "counter", "date",  "decimal",   "duration", "float",
     "double", "inet",   "int",  "smallint", "text",    "time",  "timestamp", "timeuuid", "tinyint",
     "uuid",   "varint", "list", "set",      "map",     "tuple", "vector"});
static_assert(type_names.size() == static_cast<size_t>(Kind::user_defined));

}  // namespace

std::optional<Kind> kind_named(std::string_view name) {
  if (name == "varchar") return Kind::text;
  const auto* found = std::ranges::find(type_names, name);
  if (found == type_names.end()) return std::nullopt;
  return static_cast<Kind>(found - type_names.begin());
}

std::span<const std::string_view> kind_names() { return type_names; }

std::string to_cql(const Type& type) {
  std::string text =
      type.kind == Kind::user_defined ? type.detail : std::string(type_names[static_cast<size_t>(type.kind)]);
  if (type.kind != Kind::user_defined && !type.arguments.empty()) {
    for (const Type& argument : type.arguments) {
      text += &argument == type.arguments.data() ? "<" : ", ";
      text += to_cql(argument);
    }
    text += type.kind == Kind::vector ? ", " + type.detail + ">" : ">";
  }
  return type.frozen ? "frozen<" + text + ">" : text;
}

}  // namespace tailrace::cql
