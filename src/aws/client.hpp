// aws/ is how a call reaches AWS. `resolve_access` finds the region, the endpoints and the credentials as the AWS CLI
// does. A `Client` then signs, sends and retries the calls to one service, and turns a refusal into an Error with a
// remedy. Each service's own calls and replies are in a folder beside this file.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "aws/access.hpp"
#include "aws/credentials/cache.hpp"
#include "aws/denials.hpp"
#include "aws/endpoint.hpp"
#include "aws/service.hpp"
#include "base/runtime/runtime.hpp"
#include "base/runtime/signal.hpp"

namespace tailrace::aws {

struct RetryPolicy {
  int attempts = 4;
  Duration attempt_timeout = 10s;
  /// For all attempts together.
  Duration deadline = 30s;
  /// For a request that must not be applied twice: it is not sent again once it may have been.
  bool at_most_once = false;
  /// False hands a large body to the transport, where it would be copied. The call is then never made again, not even
  /// with a fresh signature, so the caller has to retry `Errc::no_credentials` too.
  bool keeps_body = true;
};

struct Call {
  std::string_view operation;
  /// What the call is about, for messages: "stream 'orders'".
  std::string resource;
  /// `url` is only the path and query. The client adds the host, the signature and the JSON protocol's headers.
  HttpRequest http;
  RetryPolicy retry{};
  /// Error types that the caller expects. They are returned, not retried or thrown.
  std::vector<std::string_view> accept{};
  /// Chooses the endpoint. A bucket is named only here, and not in `http.url`.
  Subject subject{};
  /// The IAM action to name in a denial's remedy, where that is not the operation's name.
  std::string_view iam_action{};
  /// For a body in another encoding than the service's usual one.
  std::string_view content_type{};
};

struct Reply {
  HttpResponse http;
  /// One of `Call::accept`, or empty.
  std::string error;
  /// An earlier attempt got no clear answer, and may have been applied. If the last one then failed its condition, the
  /// cause may be our own earlier write: read the item before concluding that someone else changed it.
  bool maybe_applied = false;
};

/// What one client has asked of its service.
struct Usage {
  struct Requests {
    uint64_t sent = 0;
    uint64_t throttled = 0;
    uint64_t failed = 0;
  };
  struct Units {
    double read = 0;
    double written = 0;
  };

  /// By operation.
  std::map<std::string, Requests> requests;
  /// DynamoDB's, by what they were used for.
  std::map<std::string, Units> capacity;
  /// When the first request failed that no success has followed. An error in `Call::accept` counts as a success.
  std::optional<Instant> failing_since;
};

struct ClientOptions {
  Logger log{};
  /// For a process that should outlive a passing denial: for this long, a call that worked before and is now denied
  /// fails with `Errc::unavailable`, so that its caller tries again.
  Duration access_denied_grace{};
};

/// Signs, sends and retries the calls to one service.
class Client {
 public:
  Client(Runtime& runtime, Access access, const Service& service, ClientOptions options = {});

  /// Returns a success, an accepted error, or a reply that `admit` refused. Throws Error for all else.
  Task<Reply> send(Call call);

  /// The time by the service's clock, as far as its replies have shown it.
  WallTime service_time() const;
  /// The same, but never ahead of that clock, and up to a second behind it: the Date header has whole seconds.
  WallTime earliest_service_time() const;
  /// Until a reply has shown that clock, both are the local time.
  bool has_seen_service_time() const { return clock_offset_.has_value(); }

  /// Where a call about no particular resource goes. It may have to fetch the credentials, for their account, and
  /// does without one if that fails.
  Task<std::string> url();

  /// Calls have been made, and the service has answered none of them, not even with an error. Then the endpoint or the
  /// network is more likely wrong than down.
  bool was_never_reached() const { return usage_.failing_since && !reached_; }
  /// Such as "GetRecords on stream 'orders'", while a call that worked before is being denied.
  std::optional<std::string> denied_call() const { return denials_.current(runtime_.now()); }

  Usage& usage() { return usage_; }
  const Usage& usage() const { return usage_; }
  Runtime& runtime() const { return runtime_; }
  const std::string& region() const { return access_.region; }
  bool has_custom_endpoint() const { return !access_.custom_endpoint(service_).empty(); }
  bool is_at_aws() const { return aws::is_at_aws(access_, service_); }

 private:
  /// Gives the request its URL and its signature for one attempt.
  Task<Endpoint> prepare_attempt(Call& call, std::string_view path, Instant deadline);
  /// If the reply shows the call's bucket to be in another region, sends its calls there from now on. Only the
  /// region's name is ever read from the reply, and never a host or a URL.
  Task<Relocation> follow_bucket(const Call& call, const Endpoint& used, const HttpResponse& response,
                                 Instant deadline);
  Task<HttpResponse> send_once(Call& call, Instant deadline);
  Error apply_denial_grace(const Call& call, const Error& denial);
  void note_success(const Call& call);
  void note_failure(const Call& call, const HttpResponse& response, const Error& error);
  Error error_for(const Call& call, const Endpoint& endpoint, const HttpResponse& response) const;

  Runtime& runtime_;
  Access access_;
  Service service_;
  Endpoints endpoints_;
  Usage usage_;
  DenialTracker denials_;
  bool reached_ = false;
  /// The service's time minus our monotonic clock, which no jump of the local calendar disturbs.
  std::optional<Duration> clock_offset_;
  CredentialCache credentials_;
};

/// Whether the same call could succeed later without anyone stepping in.
inline bool is_transient(const Error& error) {
  return error.code() == Errc::throttled || error.code() == Errc::unavailable;
}

}  // namespace tailrace::aws
