#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tailrace/requirements.hpp"

namespace tailrace {

class AttributeValue;

/// A DynamoDB item, or the key of one.
using Item = std::map<std::string, AttributeValue, std::less<>>;

/// A value of any DynamoDB type. Strings, integers and `bool` convert to it.
class AttributeValue {
 public:
  struct Null {
    bool operator==(const Null&) const = default;
  };
  /// Kept as text, because no built-in type holds DynamoDB's 38 digits.
  struct Number {
    std::string text;
    bool operator==(const Number&) const = default;
  };
  struct Binary {
    std::string bytes;
    bool operator==(const Binary&) const = default;
  };
  using StringSet = std::vector<std::string>;
  using NumberSet = std::vector<Number>;
  using BinarySet = std::vector<Binary>;
  using List = std::vector<AttributeValue>;
  using Map = Item;
  using Variant = std::variant<Null, bool, std::string, Number, Binary, StringSet, NumberSet, BinarySet, List, Map>;

  AttributeValue() = default;
  AttributeValue(Null) {}
  AttributeValue(std::string text) : value_(std::move(text)) {}
  AttributeValue(const char* text) : value_(std::string(text)) {}
  AttributeValue(Number number) : value_(std::move(number)) {}
  AttributeValue(Binary binary) : value_(std::move(binary)) {}
  AttributeValue(StringSet set) : value_(std::move(set)) {}
  AttributeValue(NumberSet set) : value_(std::move(set)) {}
  AttributeValue(BinarySet set) : value_(std::move(set)) {}
  AttributeValue(List list) : value_(std::move(list)) {}
  AttributeValue(Map map) : value_(std::move(map)) {}
  template <std::integral Integer>
  AttributeValue(Integer number) {
    if constexpr (std::same_as<Integer, bool>) {
      value_ = number;
    } else {
      value_ = Number{std::to_string(number)};
    }
  }

  /// Null if the value has another type.
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value_);
  }
  const Variant& variant() const { return value_; }
  Variant& variant() { return value_; }

  /// Compares as written: sets in order, and numbers by their text.
  bool operator==(const AttributeValue&) const = default;

 private:
  Variant value_;
};

/// How an item is spelled as JSON.
enum class JsonStyle {
  plain,  ///< `{"id": "a"}`. Binary is written as base64 and sets as arrays, and they are not read back as such.
  typed,  ///< `{"id": {"S": "a"}}`, as DynamoDB's API has it. It may be wrapped in `{"Item": ...}`.
};

}  // namespace tailrace
