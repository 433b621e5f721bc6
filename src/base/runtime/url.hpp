#pragma once

#include <string>
#include <string_view>

namespace tailrace {

/// Percent-encodes all but letters, digits and `-._~`, which makes any text one path segment or query value.
std::string url_escaped(std::string_view text);

}  // namespace tailrace
