#include <mutex>

#include <fmt/format.h>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/documents.hpp"
#include "aws/credentials/requests.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "base/runtime/url.hpp"

namespace tailrace::aws {
namespace {

constexpr auto sso_token_margin = 15min;

struct SsoSettings {
  std::string profile;
  std::string account_id;
  std::string role_name;
  std::string region;
  std::string start_url;
  /// Empty in the older form, without an [sso-session] section, whose token cannot be refreshed.
  std::string session;

  std::string failure() const { return fmt::format("the profile '{}' gave no AWS credentials", profile); }
  std::string remedy() const { return fmt::format("sign in with: aws sso login --profile {}", profile); }
};

SsoSettings sso_settings_of(const Profile& profile) {
  const ConfigSection& session = profile.sso_session();
  const auto setting = [&](std::string_view key) {
    std::string value = session.contains(key) ? value_of(session, key) : profile.value(key);
    if (value.empty())
      refuse_profile(profile, fmt::format("uses SSO but has no {}", key), "complete it with: aws configure sso");
    if (profile.has(key) && profile.value(key) != value)
      refuse_profile(profile, fmt::format("and its sso-session disagree on {}", key), "keep it in only one of them");
    return value;
  };
  return {profile.name(),           setting("sso_account_id"),
          setting("sso_role_name"), checked_region(setting("sso_region")),
          setting("sso_start_url"), profile.value("sso_session")};
}

bool can_refresh_sso_token(Json cached) {
  return cached["refreshToken"] && cached["clientId"] && cached["clientSecret"] && cached["registrationExpiresAt"] &&
         required_time(cached, "registrationExpiresAt") > system_time();
}

/// Saves the new token for the AWS CLI too, because the refresh token that it has may no longer work.
std::string refresh_sso_token(const Access& access, const SsoSettings& settings, Json cached, const std::string& path) {
  const std::string client_secret = required_text(cached, "clientSecret");
  const std::string refresh_token = required_text(cached, "refreshToken");
  JsonWriter body;
  body.begin_object().member("grantType", "refresh_token").member("clientId", required_text(cached, "clientId"));
  body.member("clientSecret", client_secret).member("refreshToken", refresh_token).end_object();
  try {
    const JsonDocument reply = parse_object(call_service(
        access, sso_oidc,
        {.operation = "CreateToken",
         .resource = fmt::format("the session '{}'", settings.session),
         .http = {.url = "/token", .headers = {{"Content-Type", "application/json"}}, .body = body.take()}}));
    std::string token = required_text(reply.root(), "accessToken");
    std::map<std::string_view, std::string> changes{{"accessToken", json_text(token)},
                                                    {"expiresAt", json_text(cache_time(expiry_in(reply.root())))}};
    if (reply["refreshToken"]) changes["refreshToken"] = reply["refreshToken"].dump();
    save_cache_file(path, with_members(cached, changes));
    return token;
  } catch (const Error& error) {
    throw source_failure(settings.failure() + ", since its SSO token could not be refreshed", error,
                         {client_secret, refresh_token}, settings.remedy());
  }
}

std::string current_sso_token(const Access& access, const SsoSettings& settings) {
  // Profiles share a session, and two refreshes at once would spend the same refresh token twice.
  static constinit std::mutex one_refresh_at_a_time;
  const std::scoped_lock lock(one_refresh_at_a_time);
  const std::string path =
      sha1_cache_path("~/.aws/sso/cache", settings.session.empty() ? settings.start_url : settings.session);
  const std::optional<std::string> content = read_cache_file(path);
  if (!content)
    throw Error(Errc::no_credentials, settings.failure() + ", since nobody has signed in to SSO", settings.remedy());
  try {
    const JsonDocument cached = parse_object(*content);
    const WallTime expiry = required_time(cached.root(), "expiresAt");
    if (!settings.session.empty() && expiry < system_time() + sso_token_margin &&
        can_refresh_sso_token(cached.root())) {
      try {
        return refresh_sso_token(access, settings, cached.root(), path);
      } catch (const Error&) {
        if (expiry <= system_time()) throw;  // Otherwise the old token still serves.
      }
    }
    if (expiry > system_time()) return required_text(cached.root(), "accessToken");
  } catch (const Error& error) {
    if (error.code() != Errc::corrupt_data) throw;
    throw Error(Errc::no_credentials, fmt::format("{}, since '{}' {}", settings.failure(), path, error.cause()),
                settings.remedy());
  }
  throw Error(Errc::no_credentials, settings.failure() + ", since its SSO session has expired", settings.remedy());
}

Credentials keys_for_sso_token(const Access& access, const SsoSettings& settings, const std::string& token) {
  Call call{.operation = "GetRoleCredentials",
            .resource = fmt::format("the role {} in the account {}", settings.role_name, settings.account_id),
            .http = {.method = "GET",
                     .url = fmt::format("/federation/credentials?role_name={}&account_id={}",
                                        url_escaped(settings.role_name), url_escaped(settings.account_id)),
                     .headers = {{"x-amz-sso_bearer_token", token}}}};
  try {
    const JsonDocument reply = parse_object(call_service(access, sso, std::move(call)));
    const Json keys = reply["roleCredentials"];
    return {required_text(keys, "accessKeyId"), required_text(keys, "secretAccessKey"),
            required_text(keys, "sessionToken"), required_time(keys, "expiration"), settings.account_id};
  } catch (const Error& error) {
    throw source_failure(settings.failure(), error, {token},
                         "check its sso_account_id and sso_role_name, or " + settings.remedy());
  }
}

}  // namespace

Credentials sso_credentials(Access access, const Profile& profile) {
  const SsoSettings settings = sso_settings_of(profile);
  access.region = settings.region;
  Credentials keys = shared_fetch(
      {destination_of(access, sso), settings.session, settings.start_url, settings.account_id, settings.role_name},
      [&] { return keys_for_sso_token(access, settings, current_sso_token(access, settings)); });
  keys.origin = fmt::format("the profile '{}', by SSO as {}", profile.name(), settings.role_name);
  return keys;
}

}  // namespace tailrace::aws
