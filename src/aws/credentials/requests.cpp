#include "aws/credentials/requests.hpp"

#include <thread>

#include <fmt/format.h>

#include "aws/credentials/exit_guard.hpp"
#include "base/runtime/event_loop.hpp"
#include "base/runtime/http_transfer.hpp"
#include "base/runtime/task_group.hpp"
#include "base/runtime/trust.hpp"
#include "base/secrets.hpp"

namespace tailrace::aws {
namespace {

constexpr size_t largest_reply = size_t{1} << 20;

Task<> throw_at_exit(Runtime& runtime) {
  for (;;) {
    ExitGuard::check();
    co_await runtime.sleep(ExitGuard::check_interval);
  }
}

Task<> send_and_keep_body(Client& client, Call call, std::string& body) {
  Result<Reply> reply = co_await attempt(client.send(std::move(call)));
  // As with any service at start-up, one that has never answered is not worth waiting for.
  if (!reply && reply.error().code() == Errc::unavailable && client.was_never_reached())
    throw Error(Errc::no_credentials, reply.error().cause(), reply.error().remedy());
  if (!reply) throw Error(reply.error());
  body = std::move(reply->http.body);
}

}  // namespace

std::string destination_of(const Access& access, const Service& service) {
  const auto custom = access.endpoints.find(service.id);
  return fmt::format("{} {} {} {} {}", service.id, access.region, access.fips, access.dual_stack,
                     custom == access.endpoints.end() ? "" : custom->second);
}

std::string service_url(const Access& access, const Service& service) {
  Access unsigned_access = access;
  unsigned_access.credentials = nullptr;
  EventLoop loop;
  Client client(loop, unsigned_access, service);
  return loop.run(client.url());
}

std::string call_service(Access access, const Service& service, Call call, const std::optional<Credentials>& signer) {
  const ExitGuard guard;
  access.credentials = nullptr;
  if (signer) access.credentials = [keys = *signer] { return keys; };
  call.retry = {.attempts = 4, .attempt_timeout = 10s, .deadline = 20s};
  EventLoop loop({.blocking_io_threads = 1, .ca_bundle = access.ca_bundle});
  Client client(loop, std::move(access), service);
  std::string body;
  loop.run(race(loop, send_and_keep_body(client, std::move(call), body), throw_at_exit(loop)));
  return body;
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
  request.admit = [](size_t bytes) { return bytes <= largest_reply; };
  HttpTransfer transfer(std::move(request), ca_bundle.empty() ? system_ca_bundle() : ca_bundle);
  curl_easy_setopt(transfer.handle(), CURLOPT_PROXY, "");
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(), curl_multi_cleanup);
  const ScopeGuard detach([&] { curl_multi_remove_handle(multi.get(), transfer.handle()); });
  CURLMcode state = curl_multi_add_handle(multi.get(), transfer.handle());
  while (state == CURLM_OK) {
    int count = 0;
    state = curl_multi_perform(multi.get(), &count);
    if (const CURLMsg* done = curl_multi_info_read(multi.get(), &count)) return transfer.finish(done->data.result);
    curl_multi_poll(multi.get(), nullptr, 0, static_cast<int>(to_millis(ExitGuard::check_interval)), nullptr);
    ExitGuard::check();
  }
  return {.outcome = HttpResponse::Outcome::not_sent, .failure = curl_multi_strerror(state)};
}

void pause_for(Duration duration) {
  for (; duration > 0s; duration -= ExitGuard::check_interval) {
    ExitGuard::check();
    std::this_thread::sleep_for(ExitGuard::check_interval);
  }
}

}  // namespace tailrace::aws
