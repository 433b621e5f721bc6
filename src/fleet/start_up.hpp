#pragma once

#include <functional>

#include "aws/client.hpp"

namespace tailrace::fleet {

/// Runs a step of a worker's start-up again after each transient failure, for up to `limit`. Workers
/// that start together are throttled, and a stream may be created in the same deployment as its readers.
///
/// `is_misconfigured` is asked after each such failure. If it says yes, the error is thrown at once.
Task<> retry_during_start_up(Runtime& runtime, const Logger& log, Duration limit, std::function<Task<>()> step,
                             std::function<bool()> is_misconfigured);

}  // namespace tailrace::fleet
