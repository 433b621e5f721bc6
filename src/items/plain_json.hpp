// Items as people write them. Numbers keep their text, because a double would lose most of DynamoDB's 38 digits.
#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

#include "tailrace/item.hpp"

namespace tailrace::items {

enum class JsonStyle { plain, typed };

/// Reads JSON objects: one, several in a row, or an array of them.
/// Throws `Errc::invalid_argument` or `Errc::limit_exceeded`, naming the line.
void read_items(std::istream& input, JsonStyle style, const std::function<void(Item)>& on_item);

/// Reads text that is exactly one JSON object.
Item parse_item(std::string_view text, JsonStyle style);

/// In the plain style, Binary becomes base64 and sets become arrays.
std::string to_json(const Item& item, JsonStyle style);

}  // namespace tailrace::items
