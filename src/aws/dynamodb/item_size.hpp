#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/decimal.hpp"
#include "tailrace/error.hpp"
#include "tailrace/item.hpp"

namespace tailrace::dynamodb {

inline constexpr size_t max_item_bytes = 409'600;
/// Counting the innermost scalar as a level.
inline constexpr size_t max_nesting = 32;

/// Nothing unless DynamoDB takes it: at most 38 digits, and a magnitude from 1E-130 to just under 1E+126.
std::optional<Decimal> parse_decimal(std::string_view text);

/// The bytes that count towards the item limit. Both throw `Errc::invalid_argument` for a value that DynamoDB would
/// refuse whatever its size, and `Errc::limit_exceeded` for one nested too deep.
size_t attribute_size(std::string_view name, const AttributeValue& value);
size_t item_size(const Item& item);

/// The same rules, for sizing one attribute's value piece by piece. Each throws as `attribute_size` does.
class SizeRules {
 public:
  /// What a list or a map takes by itself, and what each of its elements adds to its own size and name.
  static constexpr size_t container_bytes = 3;
  static constexpr size_t element_bytes = 1;

  /// Checks the name, which must outlive this.
  explicit SizeRules(std::string_view attribute);

  /// The attribute's own value is at depth 1.
  size_t size_of(const AttributeValue& value, size_t depth = 1) const;
  /// What tells the members of a set apart: `1` and `1.0` are the same member.
  std::string identity_of(const AttributeValue& member) const;
  void check_depth(size_t depth) const;
  Error empty_set() const { return refusal("holds an empty set", "leave it out, or use a list"); }
  Error repeated_member() const { return refusal("holds a set with a repeated member", "use a list"); }

 private:
  Error refusal(std::string_view what, std::string remedy, Errc code = Errc::invalid_argument) const;
  Decimal checked_decimal(const AttributeValue::Number& number) const;
  size_t size_of_number(const AttributeValue::Number& number) const;
  size_t size_of_text(const std::string& text) const;
  template <class Member>
  size_t size_of_set(const std::vector<Member>& set) const;

  std::string_view attribute_;
};

constexpr size_t write_units(size_t bytes) { return bytes == 0 ? 1 : (bytes + 1023) / 1024; }
/// For a strongly consistent read. An eventually consistent one costs half.
constexpr size_t read_units(size_t bytes) { return bytes == 0 ? 1 : (bytes + 4095) / 4096; }

}  // namespace tailrace::dynamodb
