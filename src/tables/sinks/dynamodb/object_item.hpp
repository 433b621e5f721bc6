// A record's JSON object as the attributes of an item, with whatever DynamoDB cannot hold kept as text.
#pragma once

#include <string>
#include <vector>

#include "tables/rows/row.hpp"
#include "tailrace/item.hpp"

namespace tailrace::sinks {

/// For the log: each way in which an item differs from its record.
using Alterations = std::vector<std::string>;

/// Whether it begins as a JSON object does, up to the first colon. Other bytes hardly ever do so by chance.
bool begins_as_object(std::string_view data);

/// Throws unless `data` is one JSON object. The row lasts until the parser is used again.
void parse_object(keys::JsonRowParser& parser, std::string_view data, keys::Row& row, Alterations& alterations);

/// The value of one attribute, which the alterations call `name`.
AttributeValue attribute_of(std::string_view name, const keys::Field& field, Alterations& alterations);

/// The members keep their names, which the caller must check.
Item attributes_of(const keys::Row& row, Alterations& alterations);

}  // namespace tailrace::sinks
