#include "aws/credentials/requests.hpp"

#include <fmt/format.h>

#include "aws/credentials/exit_guard.hpp"
#include "base/runtime/event_loop.hpp"
#include "base/runtime/task_group.hpp"
#include "base/secrets.hpp"

namespace tailrace::aws {
namespace {

constexpr size_t max_metadata_reply_bytes = size_t{1} << 20;

/// As `loop.run`, but gives the task up and throws once the process is exiting.
template <class T>
T run_unless_exiting(EventLoop& loop, Task<T> task) {
  T result;
  const auto keep_result = [&]() -> Task<> { result = co_await task; };
  const auto throw_at_exit = [&]() -> Task<> {
    for (;;) {
      ExitGuard::check();
      co_await loop.sleep(ExitGuard::check_interval);
    }
  };
  loop.run(race(loop, keep_result(), throw_at_exit()));
  return result;
}

}  // namespace

std::string destination_of(const Access& access, const Service& service) {
  return fmt::format("{} {} {} {} {}", service.id, access.region, access.fips, access.dual_stack,
                     access.custom_endpoint(service));
}

std::string call_service(Access access, const Service& service, Call call, const std::optional<Credentials>& signer) {
  const ExitGuard guard;
  access.credentials = nullptr;
  if (signer) access.credentials = [keys = *signer] { return keys; };
  call.retry = {.attempts = 4, .attempt_timeout = 10s, .deadline = 20s};
  EventLoop loop({.blocking_io_threads = 1, .ca_bundle = access.ca_bundle});
  Client client(loop, std::move(access), service);
  try {
    return run_unless_exiting(loop, client.send(std::move(call))).http.body;
  } catch (const Error& error) {
    if (error.code() != Errc::unavailable || !client.was_never_reached()) throw;
    // A service that has never answered is more likely set up wrongly than down, and is not worth waiting for.
    throw Error(Errc::no_credentials, error.cause(), error.remedy());
  }
}

Error source_failure(std::string_view context, const Error& error, std::initializer_list<std::string_view> secrets,
                     const std::string& remedy_if_refused) {
  const bool refused = !error.service_code().empty() && !is_transient(error);
  return {is_transient(error) ? error.code() : Errc::no_credentials,
          fmt::format("{}: {}{}", context, error.code() == Errc::corrupt_data ? "the reply " : "",
                      without_secrets(error.cause(), secrets)),
          refused && !remedy_if_refused.empty() ? remedy_if_refused : error.remedy(), error.service_code()};
}

HttpResponse fetch_without_proxy(HttpRequest request, const std::string& ca_bundle) {
  const ExitGuard guard;
  request.admit = [](size_t bytes) { return bytes <= max_metadata_reply_bytes; };
  request.may_use_proxy = false;
  EventLoop loop({.ca_bundle = ca_bundle});
  return run_unless_exiting(loop, loop.fetch(std::move(request)));
}

}  // namespace tailrace::aws
