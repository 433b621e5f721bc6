#include "base/settings/properties.hpp"

#include <fmt/format.h>
#include <simdutf.h>

#include "base/files.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace {
namespace {

constexpr size_t max_file_bytes = size_t{1} << 20;

/// Text that is pasted from a web page brings no-break spaces, which nobody can see.
std::string_view trim_value(std::string_view value) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  value = trim(value);
  while (value.starts_with(no_break_space)) value = trim(value.substr(no_break_space.size()));
  while (value.ends_with(no_break_space)) value = trim(value.substr(0, value.size() - no_break_space.size()));
  return value;
}

/// Whether the line ends in an odd number of backslashes.
bool is_continued(std::string_view line) { return (line.size() - (line.find_last_not_of('\\') + 1)) % 2 == 1; }

/// Takes a whole run of `\uXXXX`, because one character can need two.
std::string take_unicode_escapes(std::string_view& text, size_t line) {
  std::u16string units;
  for (; text.starts_with("\\u") && text.size() >= 6; text.remove_prefix(6)) {
    uint16_t unit = 0;
    const char* end = std::to_address(text.begin() + 6);
    if (std::from_chars(std::to_address(text.begin() + 2), end, unit, 16).ptr != end) break;
    units += static_cast<char16_t>(unit);
  }
  std::string utf8(units.size() * 3, '\0');
  utf8.resize(simdutf::convert_utf16_to_utf8(units.data(), units.size(), utf8.data()));
  require_valid(!utf8.empty() && !utf8.contains('\0'), fmt::format("line {} has a malformed \\u escape", line),
                "write a backslash as \\\\");
  return utf8;
}

/// Unescapes up to the first unescaped character among `stops`.
std::string take_until(std::string_view& text, std::string_view stops, size_t line) {
  std::string out;
  while (!text.empty() && !stops.contains(text.front())) {
    if (text.starts_with("\\u")) {
      out += take_unicode_escapes(text, line);
    } else if (text.front() == '\\' && text.size() > 1) {
      const size_t control = std::string_view("tnrf").find(text[1]);
      out += control == std::string_view::npos ? text[1] : "\t\n\r\f"[control];
      text.remove_prefix(2);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
  return out;
}

Property parse_entry(std::string_view entry, size_t line) {
  Property property{.key = take_until(entry, "=: \t\f", line), .line = line};
  entry = trim(entry);
  if (entry.starts_with('=') || entry.starts_with(':')) entry.remove_prefix(1);
  entry = trim_value(entry);
  property.value = take_until(entry, "", line);
  return property;
}

}  // namespace

std::vector<Property> parse_properties(std::string_view text) {
  std::vector<Property> properties;
  for (size_t line = 1; !text.empty(); ++line) {
    std::string_view part = trim(take_line(text));
    if (part.empty() || part.starts_with('#') || part.starts_with('!')) continue;
    const size_t first_line = line;
    std::string entry;
    for (; is_continued(part); part = trim(take_line(text)), ++line) entry += part.substr(0, part.size() - 1);
    entry += part;
    require_valid(is_utf8(entry) && !entry.contains('\0'), fmt::format("line {} is not UTF-8", first_line),
                  "save the file as UTF-8");
    properties.push_back(parse_entry(trim(entry), first_line));
  }
  return properties;
}

std::vector<Property> read_properties(const std::string& path) {
  const auto text = read_text_file(path, max_file_bytes);
  if (!text && text.error() == std::errc::file_too_large)
    throw Error(Errc::limit_exceeded, fmt::format("'{}' is over 1 MiB, too large for a properties file", path));
  if (!text) throw Error(Errc::invalid_argument, fmt::format("cannot read '{}': {}", path, text.error().message()));
  try {
    return parse_properties(*text);
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", path, error.cause()), error.remedy());
  }
}

}  // namespace tailrace
