// Times and other people's text, spelled as in the library's own messages.
#pragma once

#include <string>
#include <string_view>

#include "tailrace/position.hpp"

namespace tailrace {

/// As in `2026-03-01T12:00:00.250Z`.
std::string format_time(Timestamp time);

/// Reads ISO 8601 (a date, or a date and time with `T` or a space; UTC unless it has an offset), epoch seconds or
/// milliseconds, or a time ago such as `10m` or `1h30m`. Throws `Errc::invalid_argument`, naming the accepted forms.
Timestamp parse_time(std::string_view text);

/// Reads `oldest` (or `trim_horizon`) or `latest` in any letter case, or else a time as `parse_time` does.
Start parse_start(std::string_view text);

/// As in `4959…8898/0`: the sequence number, and the place inside an aggregate.
std::string format_position(const Position& position);

/// Reads that form. A sequence number alone stands for `sub_sequence_number`. Throws `Errc::invalid_argument`.
Position parse_position(std::string_view text, int64_t sub_sequence_number = 0);

/// Escapes control characters, so that a key or a name from a table cannot drive a terminal or forge a log line.
std::string printable(std::string_view text);

}  // namespace tailrace
