#pragma once

#include <string>
#include <string_view>

#include "tailrace/error.hpp"

namespace tailrace {

/// Checks a rule that only a bug in Tailrace can break. We run in other people's processes, so it throws and never
/// aborts. The error is fatal, and stops the consumer that it happened in.
inline void check_invariant(bool holds, std::string_view rule) {
  if (holds) return;
  throw Error(Errc::internal, "Tailrace has stopped rather than break its rule that " + std::string(rule),
              "this is a bug, so please report it; a restart goes on from the stored checkpoints");
}

/// Whether only a person can put it right. These end the worker, and every other error is logged and tried again.
inline bool is_fatal(const Error& error) {
  return error.code() == Errc::access_denied || error.code() == Errc::not_found || error.code() == Errc::conflict ||
         error.code() == Errc::invalid_argument || error.code() == Errc::internal;
}

}  // namespace tailrace
