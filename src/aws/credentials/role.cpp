#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <pugixml.hpp>
#include <termios.h>
#include <unistd.h>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/documents.hpp"
#include "aws/credentials/exit_guard.hpp"
#include "aws/credentials/program.hpp"
#include "aws/credentials/requests.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "base/json.hpp"
#include "base/runtime/url.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

constexpr auto least_session_left = 5min;
constexpr Duration mfa_prompt_timeout = 2min;

/// Leaves out a parameter without a value.
std::string parameter(std::string_view name, std::string_view value) {
  return value.empty() ? "" : fmt::format("&{}={}", name, url_escaped(value));
}

std::string parameters_of(const Role& role) {
  return parameter("RoleArn", role.arn) +
         parameter("RoleSessionName", role.session_name.empty() ? "tailrace" : role.session_name) +
         parameter("ExternalId", role.external_id) + parameter("SerialNumber", role.mfa_serial) +
         parameter("DurationSeconds", role.duration ? std::to_string(role.duration->count()) : "");
}

Credentials keys_in_sts_reply(const std::string& xml) {
  pugi::xml_document document;
  const bool is_whole = document.load_buffer(xml.data(), xml.size());
  const auto text_of = [&document](std::string_view name) {
    return std::string(
        trim(document.find_node([name](pugi::xml_node node) { return node.name() == name; }).child_value()));
  };
  Credentials keys{text_of("AccessKeyId"), text_of("SecretAccessKey"), text_of("SessionToken")};
  if (!is_whole || keys.access_key.empty() || keys.secret_key.empty() || text_of("Expiration").empty())
    throw Error(Errc::no_credentials, "the reply has no credentials in it", "check the endpoint for STS");
  keys.expires = parse_time(text_of("Expiration"));
  const std::string assumed = text_of("Arn");
  if (const std::vector<std::string_view> arn = split(assumed, ':'); arn.size() >= 6) keys.account_id = arn[4];
  return keys;
}

/// `proof` is an MFA code if there is a signer, and a web identity's token if there is none.
Credentials call_sts(const Access& access, const Role& role, const std::optional<Credentials>& signer,
                     std::string_view proof) {
  const std::string_view operation = signer ? "AssumeRole" : "AssumeRoleWithWebIdentity";
  Call call{.operation = operation,
            .resource = "the role " + role.arn,
            .http = {.headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                     .body = fmt::format("Version=2011-06-15&Action={}{}{}", operation, parameters_of(role),
                                         parameter(signer ? "TokenCode" : "WebIdentityToken", proof))}};
  try {
    return keys_in_sts_reply(call_service(access, sts, std::move(call), signer));
  } catch (const Error& error) {
    std::string remedy;
    if (error.code() == Errc::access_denied) {
      remedy = signer ? fmt::format("allow sts:AssumeRole for {}, in its own policy and in the role's trust policy",
                                    signer->origin.empty() ? "the caller" : signer->origin)
                      : "allow this web identity in the role's trust policy";
      if (!role.mfa_serial.empty()) remedy = "check the MFA code and mfa_serial, and " + remedy;
    }
    throw source_failure("cannot assume the role " + role.arn, error, {proof, role.external_id}, remedy);
  }
}

/// The session of a role that needs an MFA code is kept in the AWS CLI's own cache, so one code serves both programs. A
/// code works only once, so without that a second command would have to wait for the next.
///
/// The AWS CLI names the file by a hash of the call's parameters in JSON. So this must write them exactly as Python
/// does: sorted, and with these spaces.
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
  return sha1_cache_path("~/.aws/cli/cache", fmt::format("{{{}}}", fmt::join(members, ", ")));
}

/// Null if there is none with more than five minutes left.
std::optional<Credentials> cached_mfa_session(const Role& role) {
  const std::string path = mfa_cache_path(role);
  try {
    Credentials session =
        keys_in_object(parse_object(read_cache_file(path).value_or(""))["Credentials"], "SessionToken");
    if (session.expires > system_time() + least_session_left) return session;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // It is only a cache.
  }
}

void save_mfa_session(const Role& role, const Credentials& session) {
  JsonWriter json;
  json.begin_object().key("Credentials").begin_object();
  json.member("AccessKeyId", session.access_key).member("SecretAccessKey", session.secret_key);
  json.member("SessionToken", session.session_token);
  json.member("Expiration", cache_time(session.expires.value_or(WallTime())));
  if (!session.account_id.empty()) json.member("AccountId", session.account_id);
  save_cache_file(mfa_cache_path(role), json.end_object().end_object().take());
}

/// If a background job reads its terminal, the kernel stops the whole process, which then loses its leases. And a
/// terminal that is not in line mode is showing a full-screen view, which would take the keys that are typed.
bool may_read_lines_from(int terminal) {
  termios modes{};
  return tcgetpgrp(terminal) == getpgrp() && tcgetattr(terminal, &modes) == 0 && (modes.c_lflag & ICANON) != 0;
}

/// Asks on the controlling terminal, so that stdin and stdout stay free for records. Throws `Errc::no_credentials` if
/// there is no terminal, or no answer within two minutes.
std::string ask_for_mfa_code(const Role& role) {
  const auto failure = [&role](std::string_view reason) {
    return Error(Errc::no_credentials,
                 fmt::format("the role {} needs an MFA code for {}, and {}", role.arn, role.mfa_serial, reason),
                 "first run 'aws sts get-caller-identity' with the same profile in a terminal, since its session is "
                 "used here too");
  };
  constexpr std::string_view no_terminal = "there is no terminal to ask on";
  static constinit std::mutex one_question_at_a_time;
  const std::scoped_lock lock(one_question_at_a_time);
  const FileDescriptor terminal = open_terminal();
  // Echo stays on, so that an exit at the prompt has nothing to restore. The code is of no use a second time.
  const std::string prompt = fmt::format("Enter MFA code for {}: ", printable(role.mfa_serial));
  if (!may_read_lines_from(terminal.number()) || write(terminal.number(), prompt.data(), prompt.size()) < 0)
    throw failure(no_terminal);

  const Instant deadline = std::chrono::steady_clock::now() + mfa_prompt_timeout;
  std::array<char, 256> line{};
  ssize_t size = -1;
  while (size < 0 && std::chrono::steady_clock::now() < deadline) {
    ExitGuard::check();
    pollfd waiting{.fd = terminal.number(), .events = POLLIN};
    const int ready = poll(&waiting, 1, static_cast<int>(to_millis(ExitGuard::check_interval)));
    if (!may_read_lines_from(terminal.number())) throw failure(no_terminal);
    if (ready > 0) size = read(terminal.number(), line.data(), line.size());
  }
  const std::string_view code = trim({line.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
  if (code.empty()) throw failure("none was entered");
  return std::string(code);
}

}  // namespace

Credentials assume_role(const Access& access, const Role& role, std::string_view whose) {
  std::vector<std::string> inputs{destination_of(access, sts), parameters_of(role)};
  if (!role.mfa_serial.empty()) {
    Credentials keys = shared_fetch(inputs, [&] {
      if (std::optional<Credentials> kept = cached_mfa_session(role)) return *kept;
      // The signer's keys are fetched before the prompt, so that nobody types a code for a source that then fails.
      const Credentials signer = access.credentials();
      Credentials session = call_sts(access, role, signer, ask_for_mfa_code(role));
      save_mfa_session(role, session);
      return session;
    });
    keys.origin = fmt::format("the role {}{}, assumed with an MFA code", role.arn, whose);
    return keys;
  }
  const Credentials signer = access.credentials();
  inputs.insert(inputs.end(), {signer.access_key, signer.secret_key, signer.session_token});
  Credentials keys = shared_fetch(inputs, [&] { return call_sts(access, role, signer, ""); });
  keys.origin = fmt::format("the role {}{}, assumed with {}", role.arn, whose, signer.origin);
  return keys;
}

Credentials assume_role_with_web_identity(const Access& access, const Role& role, const std::string& token_file) {
  const std::string token = read_token_file(token_file, "the web identity token",
                                            "AWS_WEB_IDENTITY_TOKEN_FILE or the profile's web_identity_token_file");
  Credentials keys = shared_fetch({destination_of(access, sts), parameters_of(role), token},
                                  [&] { return call_sts(access, role, std::nullopt, token); });
  keys.origin = fmt::format("the role {}, assumed with the web identity in '{}'", role.arn, token_file);
  return keys;
}

}  // namespace tailrace::aws
