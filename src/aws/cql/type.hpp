#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::cql {

enum class Kind {
  ascii,
  bigint,
  blob,
  boolean,
  counter,
  date,
  decimal,
  duration,
  float32,
  float64,
  inet,
  int32,
  smallint,
  text,
  time,
  timestamp,
  timeuuid,
  tinyint,
  uuid,
  varint,
  // The rest hold other values.
  list,
  set,
  map,
  tuple,
  vector,
  user_defined,
};

struct Type {
  Kind kind = Kind::text;
  std::vector<Type> arguments;
  bool frozen = false;
  /// A user-defined type's name as CQL writes it, or a vector's dimension.
  std::string detail;
  /// Of a user-defined type that a server described. `arguments` has their types.
  std::vector<std::string> field_names;

  bool operator==(const Type&) const = default;
};

inline constexpr int max_type_depth = 32;

constexpr bool is_scalar(Kind kind) { return kind < Kind::list; }
constexpr bool is_fixed_integer(Kind kind) {
  using enum Kind;
  return kind == tinyint || kind == smallint || kind == int32 || kind == bigint || kind == counter;
}

/// The built-in type of that lower-case name.
std::optional<Kind> kind_named(std::string_view name);
std::span<const std::string_view> kind_names();
std::string to_cql(const Type& type);

}  // namespace tailrace::cql
