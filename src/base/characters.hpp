#pragma once

#include <algorithm>
#include <string_view>

namespace tailrace {

/// Counts the code points in UTF-8 text, which is how AWS states the limits of keys and tags.
inline size_t count_characters(std::string_view utf8) {
  return static_cast<size_t>(std::ranges::count_if(utf8, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

}  // namespace tailrace
