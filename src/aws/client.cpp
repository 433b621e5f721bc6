#include "aws/client.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <libdeflate.h>

#include "aws/service_error.hpp"
#include "base/runtime/backoff.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

namespace tailrace::aws {
namespace {

using enum HttpResponse::Outcome;

/// The grace for denials covers only calls that have worked before. A worker's first call of some kind can meet a
/// passing denial too, so it is repeated this often before the denial ends the worker.
constexpr int retries_after_denial = 2;
constexpr Duration pause_after_denial = 300ms;

/// `path` may be empty, or only a query.
std::string join_url(const Endpoint& endpoint, const Subject& subject, std::string_view path) {
  const bool bucket_has_path = subject.is_bucket() && std::ranges::count(endpoint.url, '/') > 2;
  return fmt::format("{}{}{}", endpoint.url, path.starts_with('/') || bucket_has_path ? "" : "/", path);
}

bool is_success(const HttpResponse& response) { return response.outcome == answered && response.status / 100 == 2; }

/// A proxy or a captive portal can answer with status 200. Callers that need nothing from the body would take that for
/// a write that was made.
void reject_web_page(HttpResponse& response) {
  if (!is_success(response)) return;
  const std::string start = to_lower(trim(std::string_view(response.body).substr(0, 32)));
  if (!start.starts_with("<!") && !start.starts_with("<html")) return;
  response.outcome = interrupted;
  response.failure = "a web page came in place of its reply";
}

/// DynamoDB sends the CRC-32 of each reply's body.
void reject_wrong_checksum(HttpResponse& response) {
  const std::optional<int64_t> expected = parse_number<int64_t>(response.header("x-amz-crc32"));
  if (response.outcome != answered || !expected) return;
  if (std::cmp_equal(libdeflate_crc32(0, response.body.data(), response.body.size()), *expected)) return;
  response.outcome = interrupted;
  response.failure = "its reply was damaged on the way, and does not match its checksum";
}

/// A service gives each of its refusals a type, so a bare status comes from something in between. The exception is S3's
/// 403: its reply to HEAD has no body to put a type in.
bool is_from_proxy(const Service& service, std::string_view error_type) {
  return error_type == "HTTP 404" || (error_type == "HTTP 403" && !service.target.empty());
}

bool is_redirect(const HttpResponse& response) {
  return response.status == 301 || response.status == 302 || response.status == 307;
}

/// Whether S3 may have refused a request only because it went to the wrong region, or was signed for one.
bool may_be_misdirected(const HttpRequest& request, const HttpResponse& response) {
  if (response.status != 400) return is_redirect(response);
  // The reply to HEAD has no body to say what was wrong.
  if (request.method == "HEAD" || !response.header("x-amz-bucket-region").empty()) return true;
  const std::string type = parse_service_error(response).type;
  return type == "AuthorizationHeaderMalformed" || type == "IllegalLocationConstraintException";
}

/// For a redirect that was not followed. `bucket` is as in `Call::resource`.
Error redirect_error(std::string_view bucket, const Endpoint& used, bool custom_endpoint,
                     const HttpResponse& response) {
  const auto [type, message, code, region] = parse_service_error(response);
  const std::string start =
      fmt::format("the endpoint {} redirects the calls about {}", url_without_secrets(used.url), bucket);
  // A new bucket's redirects are temporary. One that names no region may be a proxy's.
  if (response.status != 301 || region.empty()) {
    return {Errc::unavailable, fmt::format("{} ({}), and names no other region to follow it to", start, type),
            "check the bucket's region, the endpoint and any proxy", type};
  }
  return {Errc::rejected, fmt::format("{} to the region '{}'", start, printable(region)),
          custom_endpoint ? "name that region's endpoint in AWS_ENDPOINT_URL_S3, or name none"
                          : fmt::format("use a bucket in the same partition as {}", used.signing_region),
          type};
}

/// Reports a streamed reply's first bytes. A subscription has succeeded by then, though its call returns minutes later.
class FirstBytesSink final : public BodySink {
 public:
  FirstBytesSink(BodySink* sink, Callback on_first_bytes) : sink_(sink), on_first_bytes_(std::move(on_first_bytes)) {}

  bool has_room() const override { return sink_->has_room(); }
  void take(std::string_view bytes) override {
    if (on_first_bytes_) std::exchange(on_first_bytes_, nullptr)();
    sink_->take(bytes);
  }

 private:
  BodySink* sink_;
  Callback on_first_bytes_;
};

std::string name_of(const Call& call) { return fmt::format("{} on {}", call.operation, call.resource); }

void throw_unless_repeatable(const Call& call, const Error& failure) {
  if (!call.retry.keeps_body) throw Error(failure);
}

/// A write whose last attempt was refused may have been applied by an earlier one.
Error final_error(const Call& call, const Reply& reply, const Error& last) {
  constexpr std::array<std::string_view, 5> writes{"PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem",
                                                   "TransactWriteItems"};
  if (!reply.maybe_applied || !std::ranges::contains(writes, call.operation)) return last;
  return {Errc::unavailable, last.cause() + ", and an attempt without a clear answer may have been applied",
          last.remedy(), last.service_code()};
}

}  // namespace

Client::Client(Runtime& runtime, Access access, const Service& service, ClientOptions options)
    : runtime_(runtime),
      access_(std::move(access)),
      service_(service),
      endpoints_(access_, service),
      denials_(options.access_denied_grace),
      credentials_(runtime, access_.credentials, service.name, std::move(options.log),
                   [this] { return service_time(); }) {}

Task<std::string> Client::url() {
  std::string account_id;
  if (access_.credentials && endpoints_.depend_on_account()) {
    const Result<Credentials> keys = co_await attempt(credentials_.get(runtime_.now() + RetryPolicy().attempt_timeout));
    if (keys) account_id = keys->account_id;
  }
  co_return endpoints_.resolve({}, account_id).url;
}

WallTime Client::earliest_service_time() const {
  if (!clock_offset_) return runtime_.wall_time();
  return from_epoch_millis(to_millis(runtime_.now().time_since_epoch() + *clock_offset_));
}

WallTime Client::service_time() const {
  const WallTime local = runtime_.wall_time();
  const WallTime earliest = earliest_service_time();
  // A local clock that agrees with the Date header is the finer of the two.
  return local >= earliest && local <= earliest + 2s ? local : earliest;
}

Task<Endpoint> Client::prepare_attempt(Call& call, std::string_view path, Instant deadline) {
  Credentials keys;
  if (access_.credentials)
    keys = co_await credentials_.get(std::min(deadline, runtime_.now() + call.retry.attempt_timeout));
  const Endpoint& endpoint = endpoints_.resolve(call.subject, keys.account_id);
  call.http.url = join_url(endpoint, call.subject, path);
  if (access_.credentials) {
    call.http.signing = Signing{std::move(keys.access_key), std::move(keys.secret_key), std::move(keys.session_token),
                                endpoint.signing_region,    endpoint.signing_name,      service_time()};
  }
  co_return endpoint;
}

Task<Relocation> Client::follow_bucket(const Call& call, const Endpoint& used, const HttpResponse& response,
                                       Instant deadline) {
  if (!call.subject.is_bucket() || !may_be_misdirected(call.http, response)) co_return Relocation::none;
  std::string region = parse_service_error(response).region;
  if (region.empty()) {
    // Every region's reply to HeadBucket names the bucket's own, even when it denies access.
    Call head{.operation = "HeadBucket",
              .http = {.method = "HEAD", .url = join_url(used, call.subject, ""), .signing = call.http.signing}};
    region = parse_service_error(co_await send_once(head, deadline)).region;
  }
  if (region == used.signing_region) co_return Relocation::none;
  co_return endpoints_.relocate(call.subject, region);
}

Error Client::error_for(const Call& call, const Endpoint& endpoint, const HttpResponse& response) const {
  if (response.outcome != answered) {
    const std::string what =
        fmt::format("{} at {}: {}", service_.name, url_without_secrets(endpoint.url), response.failure);
    if (response.outcome == untrusted) {
      return {Errc::rejected, "cannot trust " + what,
              "if the endpoint is right, name its certificate authority in AWS_CA_BUNDLE"};
    }
    return {Errc::unavailable, "cannot reach " + what, "check the endpoint, the region and the network"};
  }
  if (call.subject.is_bucket() && is_redirect(response)) {
    return redirect_error(call.resource, endpoint, has_custom_endpoint(), response);
  }
  ServiceError refusal = parse_service_error(response);
  if (const std::optional<Signing>& keys = call.http.signing) {
    refusal.message = without_secrets(refusal.message, {keys->secret_key, keys->session_token});
  }
  std::string remedy;
  if (refusal.code == Errc::not_found) {
    return {refusal.code, fmt::format("{} does not exist in {}", call.resource, endpoint.signing_region),
            "check its name, the region and the account", refusal.type};
  }
  if (is_from_proxy(service_, refusal.type)) {
    refusal.code = Errc::unavailable;
    remedy = "that is not the service's own answer, so check the endpoint and any proxy";
  } else if (refusal.code == Errc::access_denied) {
    remedy = refusal.type.starts_with("KMS") ? "allow the use of its KMS key in the IAM and key policies"
                                             : fmt::format("allow {}:{} on it in the IAM policy", service_.iam_prefix,
                                                           call.iam_action.empty() ? call.operation : call.iam_action);
  } else if (refusal.code == Errc::no_credentials) {
    remedy = "check that the AWS credentials are right and have not expired";
  }
  return {refusal.code,
          fmt::format("{} refused {} on {}: {}{}{}", service_.name, call.operation, call.resource, refusal.type,
                      refusal.message.empty() ? "" : ": ", refusal.message),
          remedy, refusal.type};
}

void Client::note_success(const Call& call) {
  usage_.failing_since.reset();
  reached_ = true;
  if (denials_.grace() > Duration{}) denials_.note_allowed(name_of(call));
}

void Client::note_failure(const Call& call, const HttpResponse& response, const Error& error) {
  reached_ |= response.outcome == answered && !is_from_proxy(service_, error.service_code());
  Usage::Requests& requests = usage_.requests[std::string(call.operation)];
  if (error.code() == Errc::throttled) ++requests.throttled;
  if (error.code() == Errc::unavailable) ++requests.failed;
  if (!usage_.failing_since) usage_.failing_since = runtime_.now();
}

Error Client::apply_denial_grace(const Call& call, const Error& denial) {
  const Instant now = runtime_.now();
  const std::optional<Instant> retry_until = denials_.note_denied(name_of(call), now);
  if (!retry_until) return denial;
  return {Errc::unavailable, denial.cause(),
          fmt::format("access was allowed before, so this is retried for another {:.0f} s; if it lasts, {}",
                      to_seconds(*retry_until - now), denial.remedy()),
          denial.service_code()};
}

Task<HttpResponse> Client::send_once(Call& call, Instant deadline) {
  call.http.timeout = std::clamp<Duration>(deadline - runtime_.now(), 1ms, call.retry.attempt_timeout);
  ++usage_.requests[std::string(call.operation)].sent;
  std::string body = std::exchange(call.http.body, {});
  HttpRequest request = call.http;
  if (call.retry.keeps_body) call.http.body = body;
  request.body = std::move(body);
  FirstBytesSink sink(request.sink, [&] { note_success(call); });
  if (request.sink != nullptr) request.sink = &sink;
  HttpResponse response = co_await runtime_.fetch(std::move(request));
  if (!service_.target.empty()) reject_web_page(response);
  reject_wrong_checksum(response);
  // The Date of a reply that was streamed can be minutes old by now.
  if (response.server_time && (call.http.sink == nullptr || response.status != 200))
    clock_offset_ = response.server_time->time_since_epoch() - runtime_.now().time_since_epoch();
  co_return response;
}

Task<Reply> Client::send(Call call) {
  const std::string path = call.http.url;  // Each attempt overwrites it with the whole URL.
  if (!service_.target.empty()) {
    call.http.headers.emplace_back("Content-Type",
                                   call.content_type.empty() ? service_.content_type : call.content_type);
    call.http.headers.emplace_back("X-Amz-Target", fmt::format("{}.{}", service_.target, call.operation));
  }
  const Instant deadline = runtime_.now() + call.retry.deadline;
  Backoff backoff(100ms, 5s);
  Reply reply;
  bool may_renew_signature = true;
  bool may_follow_bucket = true;
  int denial_retries_left = denials_.grace() > Duration{} ? retries_after_denial : 0;
  for (int attempts_left = call.retry.attempts;;) {
    const Endpoint endpoint = co_await prepare_attempt(call, path, deadline);
    reply.http = co_await send_once(call, deadline);
    if (reply.http.outcome == not_admitted || is_success(reply.http)) break;
    if (may_follow_bucket && co_await follow_bucket(call, endpoint, reply.http, deadline) == Relocation::moved) {
      may_follow_bucket = false;
      continue;
    }
    Error error = error_for(call, endpoint, reply.http);
    if (std::ranges::contains(call.accept, error.service_code())) {
      reply.error = error.service_code();
      if (error.code() == Errc::access_denied) co_return reply;
      break;
    }
    note_failure(call, reply.http, error);
    reply.maybe_applied |= error.code() == Errc::unavailable && reply.http.outcome != not_sent;

    // The keys may have been rotated, or our clock may be wrong. Try once more, with fresh keys and the service's time.
    if (error.code() == Errc::no_credentials && call.http.signing && std::exchange(may_renew_signature, false)) {
      co_await credentials_.replace(call.http.signing->access_key,
                                    std::min(deadline, runtime_.now() + call.retry.attempt_timeout));
      throw_unless_repeatable(call, error);
      continue;
    }
    throw_unless_repeatable(call, error);
    if (error.code() == Errc::access_denied) error = apply_denial_grace(call, error);
    if (error.code() == Errc::access_denied && denial_retries_left-- > 0 &&
        runtime_.now() + pause_after_denial < deadline) {
      co_await runtime_.sleep(pause_after_denial);
      continue;
    }
    const Duration pause = backoff.next(runtime_);
    const bool may_repeat = is_transient(error) && !(call.retry.at_most_once && reply.maybe_applied);
    if (!may_repeat || --attempts_left == 0 || runtime_.now() + pause >= deadline)
      throw final_error(call, reply, error);
    co_await runtime_.sleep(pause);
  }
  note_success(call);
  co_return reply;
}

}  // namespace tailrace::aws
