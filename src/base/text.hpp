// base/ has what every other folder needs and that knows nothing of AWS: text, bytes, numbers, time, JSON, logs, files
// and child processes. None of it needs an event loop, which is base/runtime's job.
#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/text.hpp"

namespace tailrace {

/// The number that the whole of `text` spells, if it does.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), value);
  if (error != std::errc{} || end != std::to_address(text.end())) return std::nullopt;
  return value;
}

/// False for empty text.
bool all_digits(std::string_view text);
bool is_utf8(std::string_view text);
/// Counts code points, which is how AWS states the limits of keys and tags.
size_t count_characters(std::string_view utf8);
/// Replaces each byte that is not part of a UTF-8 character with U+FFFD.
std::string to_valid_utf8(std::string_view text);
/// Not empty, and only of the letters, digits, `_`, `.` and `-` that streams and tables may be named with.
bool is_resource_name(std::string_view text);
std::string_view trim(std::string_view text);
/// For where a stream or a record first becomes text. `read_text_file` does this for a whole file.
inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}
/// Changes only ASCII letters.
std::string to_lower(std::string_view text);
/// For a command that we print for people to paste. It is quoted unless a shell would leave it as it is.
std::string shell_word(std::string_view text);

/// Keeps empty parts, so there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Removes the first line and its LF, CRLF or CR, and returns the line alone.
std::string_view take_line(std::string_view& text);

/// How many bytes must be added, removed or replaced. It takes time by the product of the lengths.
size_t edit_distance(std::string_view from, std::string_view to);
/// The candidate that `word` is most likely a misspelling of, if any is close.
std::optional<std::string_view> closest_match(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace tailrace
