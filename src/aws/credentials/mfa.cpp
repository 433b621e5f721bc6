#include "aws/credentials/mfa.hpp"

#include <mutex>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/documents.hpp"
#include "aws/credentials/terminal.hpp"
#include "aws/profile.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

constexpr auto least_session_left = 5min;
constexpr Duration mfa_prompt_timeout = 2min;

/// The AWS CLI hashes the call's parameters as Python writes JSON: sorted, and with these spaces.
std::string mfa_cache_path(const Role& role) {
  std::vector<std::string> members;
  const auto add = [&](std::string_view name, const std::string& text) {
    if (!text.empty()) members.push_back(fmt::format(R"("{}": {})", name, json_text(text)));
  };
  if (role.duration) members.push_back(fmt::format(R"("DurationSeconds": {})", role.duration->count()));
  add("ExternalId", role.external_id);
  add("RoleArn", role.arn);
  add("RoleSessionName", role.session_name);
  add("SerialNumber", role.mfa_serial);
  return sha1_cache_path(expand_path("~/.aws/cli/cache"), fmt::format("{{{}}}", fmt::join(members, ", ")));
}

/// By the path of their cache file, for when that cannot be written.
struct SessionsInMemory {
  std::mutex mutex;
  std::map<std::string, Credentials> by_path;
};

SessionsInMemory& sessions_in_memory() {
  // Never destroyed, because a source may still be at work while the process exits.
  static auto* const sessions = new SessionsInMemory();
  return *sessions;
}

Credentials session_in_file(const std::string& path) {
  try {
    return keys_in_object(parse_object(read_settings_file(path).value_or(""))["Credentials"], "SessionToken");
  } catch (const Error&) {
    return {};  // It is only a cache.
  }
}

}  // namespace

std::optional<Credentials> kept_mfa_session(const Role& role) {
  const std::string path = mfa_cache_path(role);
  Credentials session = session_in_file(path);
  const std::scoped_lock lock(sessions_in_memory().mutex);
  if (const Credentials& ours = sessions_in_memory().by_path[path]; ours.expires > session.expires) session = ours;
  if (session.expires.value_or(WallTime()) <= local_clock() + least_session_left) return std::nullopt;
  return session;
}

void keep_mfa_session(const Role& role, const Credentials& session) {
  JsonWriter json;
  json.begin_object().key("Credentials").begin_object();
  json.member("AccessKeyId", session.access_key).member("SecretAccessKey", session.secret_key);
  json.member("SessionToken", session.session_token);
  json.member("Expiration", cache_time(session.expires.value_or(WallTime())));
  if (!session.account_id.empty()) json.member("AccountId", session.account_id);
  const std::string path = mfa_cache_path(role);
  save_cache_file(path, json.end_object().end_object().take());
  const std::scoped_lock lock(sessions_in_memory().mutex);
  sessions_in_memory().by_path[path] = session;
}

std::string ask_for_mfa_code(const Role& role) {
  const std::optional<std::string> code =
      ask_on_terminal(fmt::format("Enter MFA code for {}: ", printable(role.mfa_serial)), mfa_prompt_timeout);
  if (code && !code->empty()) return *code;
  throw Error(Errc::no_credentials,
              fmt::format("the role {} needs an MFA code for {}, and {}", role.arn, role.mfa_serial,
                          code ? "none was entered" : "there is no terminal to ask on"),
              "first run 'aws sts get-caller-identity' with the same profile in a terminal, since its session is "
              "used here too");
}

}  // namespace tailrace::aws
