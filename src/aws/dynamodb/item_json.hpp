#pragma once

#include <optional>

#include "base/json.hpp"
#include "tailrace/item.hpp"

namespace tailrace::dynamodb {

/// In DynamoDB's typed JSON, such as `{"id":{"S":"a"}}`.
void write_item(JsonWriter& out, const Item& item);
void write_value(JsonWriter& out, const AttributeValue& value);
Item read_item(Json json);
std::optional<Item> read_item_if_present(Json json);

}  // namespace tailrace::dynamodb
