#pragma once

#include <optional>
#include <string_view>

#include "base/text.hpp"
#include "tailrace/item.hpp"

namespace tailrace::dynamodb {

// Each of these treats an attribute of the wrong type as absent.

template <class T>
const T* find(const Item& item, std::string_view name) {
  const auto found = item.find(name);
  return found == item.end() ? nullptr : found->second.get_if<T>();
}

template <class T>
T find_or_empty(const Item& item, std::string_view name) {
  const T* found = find<T>(item, name);
  return found != nullptr ? *found : T{};
}

inline std::string find_text(const Item& item, std::string_view name) { return find_or_empty<std::string>(item, name); }

template <class Number>
std::optional<Number> find_number(const Item& item, std::string_view name) {
  const auto* found = find<AttributeValue::Number>(item, name);
  return found != nullptr ? parse_number<Number>(found->text) : std::nullopt;
}

}  // namespace tailrace::dynamodb
