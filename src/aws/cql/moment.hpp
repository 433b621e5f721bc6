#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "aws/cql/type.hpp"

/// Timestamps, dates and times of day, whose numbers mean nothing without a unit.
namespace tailrace::cql {

constexpr bool is_moment(Kind kind) { return kind == Kind::timestamp || kind == Kind::date || kind == Kind::time; }

/// Appends the encoding of what is written as a calendar or a clock shows it, `20180131` included. Returns false for
/// any other text.
bool encode_written_moment(Kind kind, std::string_view text, std::string& out);

/// The unit of a number that makes sense in only one: milliseconds for a timestamp or a date that is from 10 to 300
/// years away from 1970, and nanoseconds for a time that is too large for microseconds. Zero is the same in any.
std::optional<std::chrono::nanoseconds> evident_unit(Kind kind, std::string_view number);

/// Appends the encoding of so many units since 1970, or for a time since midnight. Returns false if the text is no
/// number, or the result is outside the years 1 to 9999 or outside the day.
bool encode_counted_moment(Kind kind, std::string_view number, std::chrono::nanoseconds unit, std::string& out);

/// Spells the integer that the protocol has for one.
std::string decode_moment(Kind kind, int64_t encoded);

}  // namespace tailrace::cql
