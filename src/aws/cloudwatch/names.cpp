#include "aws/cloudwatch/names.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/bytes.hpp"

namespace tailrace::cloudwatch {
namespace {

constexpr size_t longest_dimension_value = 1024;
constexpr size_t longest_namespace = 255;
constexpr size_t hash_digits = 16;

bool is_printable_ascii(char byte) { return byte >= ' ' && byte <= '~'; }

std::string fitted(std::string_view text, size_t longest, bool begins_badly) {
  if (!begins_badly && text.size() <= longest && std::ranges::all_of(text, is_printable_ascii) &&
      text.find_first_not_of(' ') != std::string_view::npos) {
    return std::string(text);
  }
  std::string encoded;
  for (const char byte : text) {
    const bool kept = is_printable_ascii(byte) && byte != ' ' && !(begins_badly && encoded.empty());
    encoded += kept ? std::string(1, byte) : fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  return fmt::format("{}~{}", encoded.substr(0, longest - hash_digits - 1), sha256(text).substr(0, hash_digits));
}

}  // namespace

std::string as_dimension_value(std::string_view text) { return fitted(text, longest_dimension_value, false); }

std::string as_namespace(std::string_view text) {
  return fitted(text, longest_namespace, text.starts_with(':') || text.starts_with("AWS/"));
}

}  // namespace tailrace::cloudwatch
