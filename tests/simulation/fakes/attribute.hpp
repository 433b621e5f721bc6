#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace tailrace::simulation {

/// A DynamoDB value, as the fake holds it. An item is a map. It shares nothing with the client that it tests.
struct Attribute {
  enum class Type { string, number, binary, boolean, null, string_set, number_set, binary_set, list, map };

  /// Reads a typed value, such as `{"N":"1"}`, and refuses what DynamoDB would.
  static Attribute parse(Json typed);
  static Attribute parse_item(Json members);

  void write(JsonWriter& out) const;
  std::string item_json() const;
  std::string_view type_name() const;
  bool is_set() const { return type >= Type::string_set && type <= Type::binary_set; }
  /// The size that DynamoDB bills for, the name excluded.
  size_t bytes() const;

  const Attribute* find(std::string_view member) const;
  Attribute* find(std::string_view member);
  /// Empty if there is no such member.
  std::string_view text_of(std::string_view member) const;
  void set(std::string_view member, Attribute value);
  void erase(std::string_view member);

  /// Ignores the two values' own names.
  bool operator==(const Attribute& other) const;

  Type type = Type::map;
  /// The name under which a map holds this value.
  std::string name;
  /// A string, raw bytes, a number in its shortest plain form, `true` or `false`.
  std::string text;
  /// A map's are sorted by name, and a set's by text.
  std::vector<Attribute> children;
};

/// Unordered unless both are strings, both numbers or both binary.
std::partial_ordering compare(const Attribute& left, const Attribute& right);
Attribute add_numbers(const Attribute& left, const Attribute& right, bool subtract);

}  // namespace tailrace::simulation
