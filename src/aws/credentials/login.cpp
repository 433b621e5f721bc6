#include <map>

#include <fmt/format.h>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/documents.hpp"
#include "aws/credentials/dpop.hpp"
#include "aws/credentials/requests.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "base/bytes.hpp"
#include "base/environment.hpp"

namespace tailrace::aws {
namespace {

constexpr auto login_margin = 5min;

std::string login_failure(const Profile& profile) {
  return fmt::format("the profile '{}' gave no AWS credentials", profile.name());
}

std::string login_remedy(const Profile& profile) {
  return fmt::format("sign in with: aws login --profile {}", profile.name());
}

Credentials keys_in_login_token(Json token) {
  return {required_text(token, "accessKeyId"), required_text(token, "secretAccessKey"),
          required_text(token, "sessionToken"), required_time(token, "expiresAt"), optional_text(token, "accountId")};
}

/// Returns what the cache file should hold from now on.
std::string refresh_login(const Access& access, const Profile& profile, Json cached) {
  const std::string refresh_token = required_text(cached, "refreshToken");
  JsonWriter body;
  body.begin_object().member("clientId", required_text(cached, "clientId")).member("grantType", "refresh_token");
  body.member("refreshToken", refresh_token).end_object();
  const std::string path = "/v1/token";
  const std::string proof =
      dpop_proof(required_text(cached, "dpopKey"), Endpoints(access, signin).resolve({}, "").url + path, system_time());
  Call call{
      .operation = "CreateOAuth2Token",
      .resource = "the session " + profile.value("login_session"),
      .http = {.url = path, .headers = {{"Content-Type", "application/json"}, {"DPoP", proof}}, .body = body.take()}};
  try {
    const JsonDocument reply = parse_object(call_service(access, signin, std::move(call)));
    std::map<std::string_view, std::string> keys{{"expiresAt", json_text(cache_time(expiry_in(reply.root())))}};
    for (const char* name : {"accessKeyId", "secretAccessKey", "sessionToken"})
      keys[name] = json_text(required_text(reply["accessToken"], name));
    return with_members(cached, {{"accessToken", with_members(cached["accessToken"], keys)},
                                 {"refreshToken", json_text(required_text(reply.root(), "refreshToken"))}});
  } catch (const Error& error) {
    throw source_failure(login_failure(profile) + ", since its session could not be refreshed", error, {refresh_token},
                         "allow signin:CreateOAuth2Token if that is not allowed, and " + login_remedy(profile));
  }
}

Credentials current_login(const Access& access, const Profile& profile) {
  const std::string folder = environment_variable("AWS_LOGIN_CACHE_DIRECTORY").value_or("~/.aws/login/cache");
  const std::string path = fmt::format("{}/{}.json", expand_path(folder), sha256(profile.value("login_session")));
  const std::optional<std::string> content = read_cache_file(path);
  if (!content)
    throw Error(Errc::no_credentials, login_failure(profile) + ", since nobody has signed in", login_remedy(profile));
  try {
    const JsonDocument cached = parse_object(*content);
    Credentials keys = keys_in_login_token(cached["accessToken"]);
    if (keys.expires > system_time() + login_margin) return keys;
    const std::string refreshed = refresh_login(access, profile, cached.root());
    save_cache_file(path, refreshed);
    return keys_in_login_token(parse_object(refreshed)["accessToken"]);
  } catch (const Error& error) {
    if (error.code() != Errc::corrupt_data) throw;
    throw Error(Errc::no_credentials, fmt::format("{}, since '{}' {}", login_failure(profile), path, error.cause()),
                login_remedy(profile));
  }
}

}  // namespace

Credentials login_credentials(const Access& access, const Profile& profile) {
  // The region is not among the inputs, so that clients in two regions cannot spend the same refresh token twice.
  Credentials keys =
      shared_fetch({"login", profile.value("login_session")}, [&] { return current_login(access, profile); });
  keys.origin = fmt::format("the profile '{}', by its 'aws login' session", profile.name());
  return keys;
}

}  // namespace tailrace::aws
