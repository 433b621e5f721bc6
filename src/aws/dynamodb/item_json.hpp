#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/json.hpp"
#include "tailrace/item.hpp"

namespace tailrace::dynamodb {

/// In the order of `AttributeValue::Variant`.
inline constexpr auto type_names =
    std::to_array<std::string_view>({"NULL", "BOOL", "S", "N", "B", "SS", "NS", "BS", "L", "M"});

inline std::string_view type_of(const AttributeValue& value) { return type_names.at(value.variant().index()); }

/// In DynamoDB's typed JSON, such as `{"id":{"S":"a"}}`.
void write_item(JsonWriter& out, const Item& item);
void write_value(JsonWriter& out, const AttributeValue& value);
/// Only what follows the type's name, which is also how a set holds its members.
void write_content(JsonWriter& out, const AttributeValue& value);
Item read_item(Json json);
std::optional<Item> read_item_if_present(Json json);

}  // namespace tailrace::dynamodb
