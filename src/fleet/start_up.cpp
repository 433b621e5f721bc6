#include "fleet/start_up.hpp"

#include <fmt/format.h>

#include "base/runtime/backoff.hpp"

namespace tailrace::fleet {

Task<> retry_during_start_up(Runtime& runtime, const Logger& log, Duration limit, std::function<Task<>()> step,
                             std::function<bool()> is_misconfigured) {
  const Instant started = runtime.now();
  for (Backoff backoff(1s, 10s);;) {
    const Result<> result = co_await attempt(step());
    if (result) co_return;
    const Error& error = result.error();
    if (!aws::is_transient(error) || is_misconfigured() || limit == Duration{}) throw Error(error);

    const Duration waited = runtime.now() - started;
    if (waited >= limit) {
      throw Error(error.code(), fmt::format("could not start in {:.0f} s: {}", to_seconds(waited), error.cause()),
                  error.remedy().empty() ? "try again, or raise startupTimeoutMillis" : error.remedy(),
                  error.service_code());
    }
    log.info("waiting to start ({:.0f} of at most {:.0f} s): {}", to_seconds(waited), to_seconds(limit), error.cause());
    co_await runtime.sleep(std::min(backoff.next(runtime), limit - waited));
  }
}

}  // namespace tailrace::fleet
