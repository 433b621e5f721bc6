#include "advisor/schemas/names.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::keys::schemas {
namespace {

constexpr size_t min_dynamodb_name_bytes = 3;
constexpr size_t max_dynamodb_name_bytes = 255;
constexpr size_t max_keyspaces_name_bytes = 48;

/// Each run of characters that no name may have, or that are among `also_refused`, becomes one underscore.
std::string with_name_characters(std::string_view text, std::string_view also_refused) {
  std::string name;
  bool is_after_gap = false;
  for (const char& c : text) {
    const bool is_allowed = is_resource_name({&c, 1}) && !also_refused.contains(c);
    if (is_allowed && is_after_gap && !name.empty()) name += '_';
    if (is_allowed) name += c;
    is_after_gap = !is_allowed;
  }
  return name.empty() ? "unnamed" : name;
}

}  // namespace

bool is_usable_name(std::string_view text) { return text.size() <= max_dynamodb_name_bytes && is_resource_name(text); }

std::string dynamodb_name_like(std::string_view text, const std::set<std::string>& taken) {
  std::string stem = with_name_characters(text, "");
  if (stem.size() < min_dynamodb_name_bytes) stem += "_table";
  std::string name = stem.substr(0, max_dynamodb_name_bytes);
  for (size_t number = taken.size() + 1; taken.contains(name); ++number) {
    const std::string suffix = fmt::format("-{}", number);
    name = stem.substr(0, max_dynamodb_name_bytes - suffix.size()) + suffix;
  }
  return name;
}

std::string keyspaces_name_like(std::string_view text) {
  return with_name_characters(text, ".-").substr(0, max_keyspaces_name_bytes);
}

}  // namespace tailrace::keys::schemas
