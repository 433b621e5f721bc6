#include "base/text.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/format.h>
#include <simdutf.h>

namespace tailrace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::ranges::iota(row, size_t{0});
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

size_t count_characters(std::string_view utf8) { return simdutf::count_utf8(utf8.data(), utf8.size()); }

bool all_digits(std::string_view text) {
  // The loop has no early exit, so that the compiler can vectorise it.
  unsigned char highest = 0;
  for (const char letter : text) highest = std::max(highest, static_cast<unsigned char>(letter - '0'));
  return !text.empty() && highest <= 9;
}

bool is_utf8(std::string_view text) { return simdutf::validate_utf8(text.data(), text.size()); }

std::string to_valid_utf8(std::string_view text) {
  std::string valid;
  for (;;) {
    const simdutf::result checked = simdutf::validate_utf8_with_errors(text.data(), text.size());
    valid += text.substr(0, checked.count);
    if (checked.error == simdutf::SUCCESS) return valid;
    valid += "\uFFFD";
    text.remove_prefix(checked.count + 1);
  }
}

bool is_resource_name(std::string_view text) {
  return !text.empty() &&
         to_lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.-") == std::string::npos;
}

std::string_view trim(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\f'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte < 0x20 || byte == 0x7f) {
      shown += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0xc2 && next >= 0x80 && next <= 0x9f) {  // Terminals obey the C1 controls too.
      shown += fmt::format("\\u{:04x}", next);
      ++i;
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string shell_word(std::string_view text) {
  if (std::ranges::all_of(split(text, ':'), is_resource_name)) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

std::optional<std::string_view> closest_match(std::string_view word, std::span<const std::string_view> candidates) {
  const std::string wanted = to_lower(word);
  std::optional<std::string_view> best;
  size_t best_distance = std::max<size_t>(2, wanted.size() / 3) + 1;
  for (const std::string_view candidate : candidates) {
    const std::string lower = to_lower(candidate);
    const bool abbreviated = wanted.size() >= 6 && lower.starts_with(wanted);
    const size_t distance = abbreviated && lower != wanted ? 2 : edit_distance(wanted, lower);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

}  // namespace tailrace
