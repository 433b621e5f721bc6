#include <fmt/format.h>
#include <pugixml.hpp>

#include "aws/credentials/cache_file.hpp"
#include "aws/credentials/mfa.hpp"
#include "aws/credentials/requests.hpp"
#include "aws/credentials/shared_fetch.hpp"
#include "aws/credentials/sources.hpp"
#include "aws/service_error.hpp"
#include "base/runtime/url.hpp"
#include "base/text.hpp"

namespace tailrace::aws {
namespace {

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
