#pragma once

#include <string>

#include "tailrace/error.hpp"

namespace tailrace {

/// Checks what a user gave. Throws `Errc::invalid_argument` unless it holds.
inline void require_valid(bool holds, const std::string& cause, const std::string& remedy = {}) {
  if (!holds) throw Error(Errc::invalid_argument, cause, remedy);
}

}  // namespace tailrace
