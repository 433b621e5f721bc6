#include <fmt/format.h>

#include "aws/credentials/documents.hpp"
#include "aws/credentials/program.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "base/secrets.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

constexpr Duration unattended_program_timeout = 1min;
/// It may be waiting for someone to sign in.
constexpr Duration attended_program_timeout = 5min;

Credentials keys_in_output(std::string_view output) {
  const JsonDocument document = parse_object(output);
  if (document["Version"].type() != Json::Type::number || document["Version"].number() != 1)
    throw Error(Errc::corrupt_data, R"(lacks "Version": 1)");
  return keys_in_object(document.root(), "SessionToken");
}

Credentials run_credential_program(const Profile& profile, const std::vector<std::string>& words) {
  const ProgramOutcome outcome =
      run_program(words, open_terminal().is_open() ? attended_program_timeout : unattended_program_timeout);
  // Its arguments are left out, since they can be secret.
  std::string fault = fmt::format("its credential_process '{}' {}", words.front(), outcome.failure);
  if (outcome.failure.empty()) {
    try {
      return keys_in_output(outcome.output);
    } catch (const Error& error) {
      fault = fmt::format("the output of its credential_process '{}' {}", words.front(), error.cause());
    }
  }
  if (!outcome.error_output.empty()) fault += ", and it said: " + without_long_tokens(outcome.error_output);
  refuse_profile(profile, "gave no AWS credentials: " + fault, "run that command yourself to see what it needs");
}

}  // namespace

Credentials process_credentials(const Profile& profile) {
  const std::string command = profile.value("credential_process");
  const std::optional<std::vector<std::string>> words = split_words(command);
  if (!words) refuse_profile(profile, "has an open quote in its credential_process", "complete the command");
  if (words->empty()) refuse_profile(profile, "has no command for its credential_process", "complete the command");
  Credentials keys = shared_fetch({"process", command}, [&] { return run_credential_program(profile, *words); });
  if (keys.account_id.empty()) keys.account_id = profile.value("aws_account_id");
  keys.origin = fmt::format("the profile '{}', by its credential_process", profile.name());
  return keys;
}

}  // namespace tailrace::aws
