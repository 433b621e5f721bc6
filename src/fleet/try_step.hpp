// What a worker does when a step fails that it can go on without.
#pragma once

#include <string_view>

#include "base/failures.hpp"
#include "base/logger.hpp"
#include "base/runtime/task.hpp"

namespace tailrace::fleet {

/// For a step of a loop that will come round again. A fatal error is thrown, and any other is logged and returned.
template <class T>
Task<Result<T>> try_step(const Logger& log, std::string_view what, Task<T> step) {
  Result<T> result = co_await attempt(std::move(step));
  if (!result && is_fatal(result.error())) throw result.error();
  if (!result) log.warning("could not {}: {}", what, result.error().what());
  co_return result;
}

/// For a step that is never worth stopping for. Every error is returned, and only a missing permission gets a warning.
template <class T>
Task<Result<T>> best_effort(const Logger& log, std::string_view what, Task<T> step) {
  Result<T> result = co_await attempt(std::move(step));
  if (!result && result.error().code() == Errc::access_denied) {
    log.warning("could not {}: {}", what, result.error().what());
  } else if (!result) {
    log.debug("could not {}: {}", what, result.error().what());
  }
  co_return result;
}

}  // namespace tailrace::fleet
