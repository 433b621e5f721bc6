#pragma once

#include <string>
#include <string_view>

#include "tailrace/error.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {

/// Reads `oldest`, `latest` or a time, and names the flag if it is none of them.
inline Start parse_start(const std::string& flag, std::string_view text) {
  try {
    return tailrace::parse_start(text);
  } catch (const Error& error) {
    throw Error(error.code(), flag + " takes oldest, latest or a time, and " + error.cause(), error.remedy());
  }
}

}  // namespace tailrace::cli
