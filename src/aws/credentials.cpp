#include "aws/credentials.hpp"

#include <mutex>

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/auth/GeneralHTTPCredentialsProvider.h>
#include <aws/core/auth/LoginCredentialsProvider.h>
#include <aws/core/auth/SSOCredentialsProvider.h>
#include <aws/core/client/ClientConfiguration.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <fmt/format.h>

#include "aws/client.hpp"
#include "aws/service_error.hpp"
#include "runtime/event_loop.hpp"
#include "support/environment.hpp"
#include "support/secrets.hpp"
#include "support/text.hpp"

namespace tailrace::aws {
namespace {

namespace auth = Aws::Auth;
using Provider = std::shared_ptr<auth::AWSCredentialsProvider>;

constexpr int longest_profile_chain = 8;
constexpr const char* general_remedy =
    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, sign in to a profile, or run with a role";

std::string variable(const std::string& name) { return environment_variable(name).value_or(""); }

CredentialSource failing(const std::string& cause, const std::string& remedy) {
  return [=]() -> Credentials { throw Error(Errc::no_credentials, cause, remedy); };
}

/// Makes its provider on first use, because even that can block.
CredentialSource from_sdk(const std::string& failure, std::function<Provider()> make) {
  struct State {
    std::mutex mutex;
    Provider provider;
  };
  return [failure, make_provider = std::move(make), state = std::make_shared<State>()] {
    const std::scoped_lock lock(state->mutex);
    if (!state->provider) state->provider = make_provider();
    const auth::AWSCredentials found = state->provider->GetAWSCredentials();
    if (found.GetAWSAccessKeyId().empty() || found.GetAWSSecretKey().empty())
      throw Error(Errc::no_credentials, failure, general_remedy);
    Credentials credentials{found.GetAWSAccessKeyId(), found.GetAWSSecretKey(), found.GetSessionToken()};
    if (found.GetExpiration().UnderlyingTimestamp() != std::chrono::system_clock::time_point::max()) {
      credentials.expires = from_epoch_millis(found.GetExpiration().Millis());
    }
    return credentials;
  };
}

/// With a token file it is AssumeRoleWithWebIdentity, which is not signed.
Credentials assume(const Access& access, const Role& role, const std::string& token_file) {
  EventLoop loop({.blocking_io_threads = 1, .ca_bundle = access.ca_bundle});
  Call call{.operation = token_file.empty() ? "AssumeRole" : "AssumeRoleWithWebIdentity",
            .resource = "the role " + role.arn,
            .http = {.headers = {{"Content-Type", "application/x-www-form-urlencoded"}}},
            .retry = {.attempts = 3, .attempt_timeout = 4s, .deadline = 8s}};
  call.http.body = fmt::format("Version=2011-06-15&Action={}", call.operation);
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty())
      call.http.body += fmt::format("&{}={}", name, Aws::Utils::StringUtils::URLEncode(value.c_str()));
  };
  add("RoleArn", role.arn);
  add("RoleSessionName", role.session_name.empty() ? "tailrace" : role.session_name);
  add("ExternalId", role.external_id);
  const std::optional<std::string> token = token_file.empty() ? "" : loop.read_file(token_file);
  if (!token) throw Error(Errc::no_credentials, fmt::format("cannot read the web identity token '{}'", token_file));
  add("WebIdentityToken", std::string(trim(*token)));
  Client client(loop, access, sts);
  const Result<Reply> reply = loop.run(attempt(client.send(std::move(call))));
  if (!reply) {
    const std::string cause = without_secrets(reply.error().cause(), {trim(*token), role.external_id});
    throw Error(Errc::no_credentials, fmt::format("cannot assume the role {}: {}", role.arn, cause),
                reply.error().remedy());
  }
  const std::string& xml = reply->http.body;
  Credentials credentials{xml_text(xml, "AccessKeyId"), xml_text(xml, "SecretAccessKey"),
                          xml_text(xml, "SessionToken")};
  if (credentials.access_key.empty() || credentials.secret_key.empty() || xml_text(xml, "Expiration").empty())
    throw Error(Errc::no_credentials, "STS sent no credentials for the role " + role.arn);
  credentials.expires = parse_time(xml_text(xml, "Expiration"));
  return credentials;
}

CredentialSource federated(Access sts_access, const Role& role, const std::string& token_file) {
  sts_access.credentials = nullptr;
  return [=] { return assume(sts_access, role, token_file); };
}

std::string profile_or_default(const std::string& name) {
  return name.empty() ? environment_variable("AWS_PROFILE").value_or("default") : name;
}

/// Either of the two files can hold any key.
std::string profile_value(const std::string& profile, const std::string& key) {
  const std::string value = Aws::Config::GetCachedCredentialsProfile(profile).GetValue(key);
  return value.empty() ? Aws::Config::GetCachedConfigProfile(profile).GetValue(key) : value;
}

/// Null if the profile says nothing about credentials, a role aside.
CredentialSource own_credentials_of(const Access& access, const std::string& name) {
  const std::string failure = fmt::format("the profile '{}' gave no AWS credentials", name);
  const auto has = [&](const std::string& key) { return !profile_value(name, key).empty(); };
  if (has("sso_session") || has("sso_start_url"))
    return from_sdk(failure, [=] { return std::make_shared<auth::SSOCredentialsProvider>(name); });
  if (has("aws_access_key_id")) {
    return from_sdk(failure, [=]() -> Provider {
      // Only this provider notices that the file was rewritten, but it reads just the credentials file.
      if (!Aws::Config::GetCachedCredentials(name).IsEmpty())
        return std::make_shared<auth::ProfileConfigFileAWSCredentialsProvider>(name.c_str());
      return std::make_shared<auth::SimpleAWSCredentialsProvider>(
          Aws::Config::GetCachedConfigProfile(name).GetCredentials());
    });
  }
  if (has("login_session")) {
    return from_sdk(failure, [name, region = access.region] {
      return std::make_shared<auth::LoginCredentialsProvider>(
          Aws::Client::ClientConfiguration::CredentialProviderConfiguration{.profile = name, .region = region});
    });
  }
  if (has("credential_process"))
    return from_sdk(failure, [=] { return std::make_shared<auth::ProcessCredentialsProvider>(name); });
  return nullptr;
}

/// Null if the profile says nothing about credentials.
CredentialSource credentials_of(Access access, const std::string& name, int depth) {
  const Role role{profile_value(name, "role_arn"), profile_value(name, "role_session_name"),
                  profile_value(name, "external_id")};
  if (role.arn.empty()) return own_credentials_of(access, name);
  if (const std::string token_file = profile_value(name, "web_identity_token_file"); !token_file.empty())
    return federated(access, {role.arn, role.session_name}, token_file);

  const std::string source = profile_value(name, "source_profile");
  const std::string kind = to_lower(profile_value(name, "credential_source"));
  access.credentials = nullptr;
  if (source == name) {
    access.credentials = own_credentials_of(access, name);
  } else if (!source.empty() && depth < longest_profile_chain) {
    access.credentials = credentials_of(access, source, depth + 1);
  } else if (kind == "environment") {
    access.credentials = environment_credentials();
  } else if (kind == "ecscontainer") {
    access.credentials = container_credentials();
  } else if (kind == "ec2instancemetadata") {
    access.credentials = instance_credentials();
  }
  if (access.credentials) return role_credentials(access, role);
  return failing(fmt::format("the profile '{}' has nothing to assume its role with", name),
                 "give it a source_profile that has credentials, or a credential_source");
}

bool in_container() {
  return !variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").empty() ||
         !variable("AWS_CONTAINER_CREDENTIALS_FULL_URI").empty();
}

}  // namespace

CredentialSource default_credentials(const Access& access, const std::string& profile) {
  if (!variable("AWS_ACCESS_KEY_ID").empty()) return environment_credentials();
  if (!variable("AWS_WEB_IDENTITY_TOKEN_FILE").empty()) return web_identity_credentials(access);
  if (CredentialSource source = credentials_of(access, profile_or_default(profile), 0)) return source;
  return in_container() ? container_credentials() : instance_credentials();
}

CredentialSource environment_credentials() {
  return from_sdk("the environment lacks an AWS access key or its secret",
                  [] { return std::make_shared<auth::EnvironmentAWSCredentialsProvider>(); });
}

CredentialSource web_identity_credentials(const Access& access) {
  const Role role{variable("AWS_ROLE_ARN"), variable("AWS_ROLE_SESSION_NAME")};
  const std::string token_file = variable("AWS_WEB_IDENTITY_TOKEN_FILE");
  if (!role.arn.empty() && !token_file.empty()) return federated(access, role, token_file);
  return failing("the web identity is incomplete", "set both AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN");
}

CredentialSource profile_credentials(const Access& access, const std::string& name) {
  if (CredentialSource source = credentials_of(access, profile_or_default(name), 0)) return source;
  return failing(fmt::format("the profile '{}' gave no AWS credentials", profile_or_default(name)), general_remedy);
}

CredentialSource container_credentials() {
  if (!in_container()) return failing("no container credentials endpoint is set in the environment", general_remedy);
  return from_sdk("the container's endpoint gave no AWS credentials", [] {
    return std::make_shared<auth::GeneralHTTPCredentialsProvider>(
        variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"), variable("AWS_CONTAINER_CREDENTIALS_FULL_URI"),
        variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"), variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"));
  });
}

CredentialSource instance_credentials() {
  const std::string failure = "no AWS credentials were found";
  if (to_lower(variable("AWS_EC2_METADATA_DISABLED")) == "true") return failing(failure, general_remedy);
  return from_sdk(failure, [] { return std::make_shared<auth::InstanceProfileCredentialsProvider>(); });
}

CredentialSource role_credentials(const Access& access, const Role& role) {
  return [=] { return assume(access, role, ""); };
}

CredentialSource first_working(std::vector<NamedSource> sources, Logger log) {
  struct State {
    std::vector<NamedSource> candidates;
    Logger log;
    std::mutex mutex{};
  };
  return [state = std::make_shared<State>(std::move(sources), std::move(log))] {
    const std::scoped_lock lock(state->mutex);
    std::vector<NamedSource>& candidates = state->candidates;
    for (size_t index = 0;; ++index) {
      try {
        Credentials credentials = candidates[index].source();
        candidates = {candidates[index]};
        return credentials;
      } catch (const Error& error) {
        if (index + 1 == candidates.size()) throw;
        state->log.warning("{} failed, so {} is tried: {}", candidates[index].name, candidates[index + 1].name,
                           error.cause());
      }
    }
  };
}

}  // namespace tailrace::aws
