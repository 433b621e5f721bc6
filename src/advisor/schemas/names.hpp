// The report prints statements that create the table, so a name that is unknown or invalid needs one in its place.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace tailrace::keys::schemas {

/// False for text with a character that DynamoDB refuses in a name, or that is empty or too long.
bool is_usable_name(std::string_view text);

/// A name that DynamoDB accepts for a table or an index, as near to `text` as may be, and not among `taken`.
std::string dynamodb_name_like(std::string_view text, const std::set<std::string>& taken = {});

/// The same for a Keyspaces table.
std::string keyspaces_name_like(std::string_view text);

}  // namespace tailrace::keys::schemas
