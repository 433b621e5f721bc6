#include "aws/credentials/mfa.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <termios.h>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/documents.hpp"
#include "aws/credentials/exit_guard.hpp"
#include "aws/credentials/program.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

constexpr auto least_session_left = 5min;
constexpr Duration mfa_prompt_timeout = 2min;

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

/// If a background job reads its terminal, the kernel stops the whole process, which then loses its leases. And a
/// terminal that is not in line mode is showing a full-screen view, which would take the keys that are typed.
bool may_read_lines_from(int terminal) {
  termios modes{};
  return tcgetpgrp(terminal) == getpgrp() && tcgetattr(terminal, &modes) == 0 && (modes.c_lflag & ICANON) != 0;
}

}  // namespace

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

}  // namespace tailrace::aws
