#include <algorithm>
#include <array>

#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/format.h>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/documents.hpp"
#include "aws/credentials/exit_guard.hpp"
#include "aws/credentials/requests.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "base/environment.hpp"
#include "base/require.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

namespace tailrace::aws {
namespace {

constexpr int container_attempts = 3;
constexpr Duration container_timeout = 2s;
constexpr Duration pause_between_attempts = 500ms;

bool succeeded(const HttpResponse& response) {
  return response.outcome == HttpResponse::Outcome::answered && response.status == 200 && !response.body.empty();
}

HttpResponse fetch_until_success(const HttpRequest& request, const std::string& ca_bundle, int attempts) {
  for (;;) {
    HttpResponse response = fetch_without_proxy(request, ca_bundle);
    if (succeeded(response) || --attempts == 0) return response;
    pause_for(pause_between_attempts);
  }
}

/// A busy agent, as when many pods start together, makes a transient error.
Error metadata_failure(std::string_view context, const HttpResponse& response, std::string remedy) {
  if (response.outcome != HttpResponse::Outcome::answered)
    return {Errc::no_credentials, fmt::format("{}: {}", context, response.failure), std::move(remedy)};
  const bool busy = response.status == 429 || response.status >= 500;
  return {busy ? Errc::unavailable : Errc::no_credentials,
          fmt::format("{}: it answered with HTTP {}{}", context, response.status,
                      response.body.empty() ? " and nothing more" : ""),
          std::move(remedy), fmt::format("HTTP {}", response.status)};
}

Credentials keys_in_metadata(std::string_view context, std::string_view reply, const std::string& remedy) {
  try {
    return keys_in_object(parse_object(reply).root(), "Token");
  } catch (const Error& error) {
    throw Error(Errc::no_credentials, fmt::format("{}: its reply {}", context, error.cause()), remedy);
  }
}

std::string container_url() {
  const std::optional<std::string> relative = environment_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  if (relative) return "http://169.254.170.2" + *relative;
  return environment_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI").value_or("");
}

std::string container_token() {
  const std::optional<std::string> path = environment_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  if (!path) return environment_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN").value_or("");
  return read_token_file(*path, "the container's token", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
}

int number_setting(const Profile& profile, const std::string& variable, std::string_view key, int most) {
  const std::string text = profile.setting(variable, key);
  const std::optional<int> number = text.empty() ? 1 : parse_number<int>(text);
  if (number && *number >= 0) return std::clamp(*number, 1, most);
  throw Error(Errc::invalid_argument, fmt::format("{}, or the profile's {}, is '{}'", variable, key, text),
              "write a whole number");
}

struct InstanceMetadataOptions {
  bool disabled = false;
  std::string endpoint;
  Duration timeout{};
  int attempts = 0;
  /// Whether to go on without a session token, as in version 1 of the protocol, if none can be had.
  bool token_optional = true;
};

InstanceMetadataOptions instance_metadata_options(const Profile& profile) {
  const std::string mode =
      to_lower(profile.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", "ec2_metadata_service_endpoint_mode"));
  require_valid(mode.empty() || mode == "ipv4" || mode == "ipv6",
                fmt::format("the mode of the instance metadata endpoint is '{}'", mode),
                "set AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE, or the profile's key of that name, to IPv4 or IPv6");
  const bool ipv6 = mode.empty() ? profile.is_on("AWS_IMDS_USE_IPV6", "imds_use_ipv6") : mode == "ipv6";
  std::string endpoint = profile.setting("AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
  if (endpoint.empty()) endpoint = ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
  return {
      .disabled = to_lower(environment_variable("AWS_EC2_METADATA_DISABLED").value_or("")) == "true",
      .endpoint = checked_endpoint(endpoint),
      .timeout = 1s * number_setting(profile, "AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout", 60),
      .attempts = number_setting(profile, "AWS_METADATA_SERVICE_NUM_ATTEMPTS", "metadata_service_num_attempts", 100),
      .token_optional = !profile.is_on("AWS_EC2_METADATA_V1_DISABLED", "ec2_metadata_v1_disabled")};
}

/// Asks one instance several things with one session token.
class InstanceMetadata {
 public:
  explicit InstanceMetadata(const InstanceMetadataOptions& options) : options_(options) {
    const HttpRequest request{.method = "PUT",
                              .url = options.endpoint + "/latest/api/token",
                              .headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "21600"}},
                              .timeout = options.timeout};
    token_reply_ = fetch_until_success(request, "", options.attempts);
  }

  HttpResponse get(std::string_view path) const {
    HttpRequest request{.method = "GET",
                        .url = fmt::format("{}/latest/meta-data/{}", options_.endpoint, path),
                        .timeout = options_.timeout};
    // An instance limits how many hops the token's reply may travel, so a container may never get it. Other replies
    // have no such limit, so it is worth asking without a token, unless the service is absent or busy.
    const bool is_there = token_reply_.outcome != HttpResponse::Outcome::not_sent;
    const bool is_busy = token_reply_.status == 429 || token_reply_.status == 503;
    if (succeeded(token_reply_)) {
      request.headers.emplace_back("x-aws-ec2-metadata-token", trim(token_reply_.body));
    } else if (!options_.token_optional || !is_there || is_busy) {
      return token_reply_;
    }
    return fetch_until_success(request, "", options_.attempts);
  }

 private:
  InstanceMetadataOptions options_;
  HttpResponse token_reply_;
};

constexpr const char* no_credentials_remedy =
    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, sign in to a profile, or run with a role";

Credentials fetch_keys_of_instance(const InstanceMetadataOptions& options) {
  const std::string context = fmt::format("no AWS credentials were found, not even in the instance metadata at {}",
                                          url_without_secrets(options.endpoint));
  const InstanceMetadata metadata(options);
  const HttpResponse listing = metadata.get("iam/security-credentials/");
  if (!succeeded(listing)) throw metadata_failure(context, listing, no_credentials_remedy);
  const std::string role(trim(listing.body));
  const HttpResponse reply = metadata.get("iam/security-credentials/" + role);
  if (!succeeded(reply)) throw metadata_failure(context, reply, no_credentials_remedy);
  Credentials keys = keys_in_metadata(context, reply.body, "check that the role's trust policy allows EC2");
  // During an outage an instance goes on serving keys past their expiry, and AWS goes on accepting them. So they are
  // taken to last a while longer.
  if (keys.expires) keys.expires = std::max(*keys.expires, system_time() + 10min);
  keys.account_id.clear();  // The AWS CLI takes none from an instance, and the account decides DynamoDB's host.
  keys.origin = fmt::format("the instance's role '{}'", role);
  return keys;
}

}  // namespace

bool has_container_endpoint() { return !container_url().empty(); }

bool is_safe_container_url(const std::string& url) {
  // The parser is the one that will send the request, so the two cannot disagree on the host.
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  char* found = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), CURLUPART_HOST, &found, 0) != CURLUE_OK) {
    return false;
  }
  const std::string host = to_lower(found);
  curl_free(found);
  constexpr std::array<std::string_view, 5> local_hosts{"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                                        "[fd00:ec2::23]"};
  in_addr address{};
  return to_lower(url).starts_with("https://") || std::ranges::contains(local_hosts, host) ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

Credentials keys_of_container(const std::string& ca_bundle) {
  const std::string url = container_url();
  if (url.empty())
    throw Error(Errc::no_credentials, "no container credentials endpoint is set in the environment",
                no_credentials_remedy);
  if (!is_safe_container_url(url)) {
    throw Error(Errc::no_credentials, "the container credentials endpoint is not a URL that may be trusted with them",
                "in AWS_CONTAINER_CREDENTIALS_FULL_URI use https, a loopback address, or that of the ECS or EKS agent");
  }
  HttpRequest request{
      .method = "GET", .url = url, .headers = {{"Accept", "application/json"}}, .timeout = container_timeout};
  const std::string token = container_token();
  if (!token.empty()) request.headers.emplace_back("Authorization", token);
  return shared_fetch({"container", url, token}, [&] {
    // The URL is left out, because on ECS its path is all that it takes to get the credentials.
    const std::string context = "the container's endpoint gave no AWS credentials";
    const std::string remedy = "check the task's or the pod's role, and its agent";
    const HttpResponse reply = fetch_until_success(request, ca_bundle, container_attempts);
    // No answer is a transient error here. The platform named this endpoint, so it is not mistyped, and on a new node a
    // pod can start before the agent listens.
    if (reply.outcome == HttpResponse::Outcome::not_sent || reply.outcome == HttpResponse::Outcome::interrupted)
      throw Error(Errc::unavailable, fmt::format("{}: {}", context, reply.failure), remedy);
    if (!succeeded(reply)) throw metadata_failure(context, reply, remedy);
    Credentials keys = keys_in_metadata(context, reply.body, remedy);
    keys.origin = "the container's credentials endpoint";
    return keys;
  });
}

CredentialSource instance_source(const Profile& profile) {
  return [options = instance_metadata_options(profile)] {
    if (options.disabled) throw Error(Errc::no_credentials, "no AWS credentials were found", no_credentials_remedy);
    return shared_fetch({"instance", options.endpoint}, [&] { return fetch_keys_of_instance(options); });
  };
}

std::string region_of_instance(const Profile& profile) {
  const InstanceMetadataOptions options = instance_metadata_options(profile);
  if (options.disabled) return {};
  const HttpResponse reply = InstanceMetadata(options).get("placement/region");
  return succeeded(reply) && is_resource_name(trim(reply.body)) ? std::string(trim(reply.body)) : "";
}

}  // namespace tailrace::aws
