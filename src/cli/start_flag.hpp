#pragma once

#include "base/text.hpp"
#include "base/time.hpp"
#include "tailrace/error.hpp"
#include "tailrace/position.hpp"

namespace tailrace::cli {

/// Reads `oldest`, `latest` or a time.
inline Start parse_start(const std::string& flag, std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (word == "latest") return Start::latest();
  if (word == "oldest" || word == "trim_horizon") return Start::oldest();
  try {
    return Start::at(parse_time(text));
  } catch (const Error& error) {
    throw Error(error.code(), flag + " takes oldest, latest or a time, and " + error.cause(), error.remedy());
  }
}

}  // namespace tailrace::cli
