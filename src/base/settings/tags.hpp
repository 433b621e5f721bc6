#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tailrace {

using Tags = std::map<std::string, std::string>;

/// Reads `KEY=VALUE,KEY=VALUE`. Nothing if it is malformed, or beyond DynamoDB's limits for tags.
std::optional<Tags> parse_tags(std::string_view text);

}  // namespace tailrace
