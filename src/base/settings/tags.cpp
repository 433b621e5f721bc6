#include "base/settings/tags.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace tailrace {
namespace {

constexpr size_t most_tags = 50;
constexpr ptrdiff_t longest_tag_key = 128;
constexpr ptrdiff_t longest_tag_value = 256;

ptrdiff_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; });
}

}  // namespace

std::optional<Tags> parse_tags(std::string_view text) {
  if (!is_utf8(text)) return std::nullopt;
  Tags tags;
  for (const std::string_view pair : split(text, ',')) {
    if (trim(pair).empty()) continue;
    const size_t equals = pair.find('=');
    if (equals == std::string_view::npos) return std::nullopt;
    const std::string_view key = trim(pair.substr(0, equals));
    const std::string_view value = trim(pair.substr(equals + 1));
    const bool allowed = !key.empty() && !to_lower(key).starts_with("aws:") &&
                         count_characters(key) <= longest_tag_key && count_characters(value) <= longest_tag_value;
    if (!allowed || !tags.emplace(key, value).second || tags.size() > most_tags) return std::nullopt;
  }
  return tags;
}

}  // namespace tailrace
