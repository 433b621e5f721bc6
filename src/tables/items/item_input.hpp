// Items as people write them. Numbers keep their text, because a double would lose most of DynamoDB's 38 digits.
#pragma once

#include <functional>
#include <iosfwd>

#include "tables/items/plain_json.hpp"

namespace tailrace::items {

/// Each reads JSON objects: one, several in a row, or an array of them. They throw `Errc::invalid_argument` or
/// `Errc::limit_exceeded`, naming the line, for what DynamoDB would refuse whatever its size.
void read_items(std::istream& input, JsonStyle style, size_t max_bytes, const std::function<void(PackedItem)>& on_item);
/// Keeps no value, and gives only the largest attributes.
void measure_items(std::istream& input, JsonStyle style, const std::function<void(const ItemSize&)>& on_size);

/// Reads text that is exactly one JSON object, and is small: a key, say.
Item parse_item(std::string_view text, JsonStyle style);

}  // namespace tailrace::items
