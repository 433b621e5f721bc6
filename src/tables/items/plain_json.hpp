// Items as JSON for people. In the plain style, Binary becomes base64 and sets become arrays.
#pragma once

#include <string>

#include "tables/items/packed_item.hpp"

namespace tailrace::items {

enum class JsonStyle { plain, typed };

std::string to_json(const Item& item, JsonStyle style);
/// Gives the same text piece by piece.
void write_json(const PackedItem& item, JsonStyle style, const ByteSink& sink);

}  // namespace tailrace::items
