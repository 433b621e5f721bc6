#include "aws/credentials/chain.hpp"

#include <algorithm>
#include <mutex>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "aws/client.hpp"
#include "aws/credentials/sources.hpp"
#include "aws/profile.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

/// As with the AWS CLI, `--profile` has the environment's keys and web identity ignored, and AWS_PROFILE does not.
enum class KeysInEnvironment { count, ignored };

/// Returns the source that `choose` returns, with every lasting error turned into `Errc::no_credentials`. If `choose`
/// throws, that is put off until the source is called, since the caller may use another source, or need no credentials.
template <class Choose>
CredentialSource checked_source(Choose choose) {
  CredentialSource source;
  try {
    source = choose();
  } catch (const Error& error) {
    source = [error]() -> Credentials { throw Error(error); };
  }
  return [source] {
    try {
      return source();
    } catch (const Error& error) {
      if (is_transient(error)) throw;
      throw Error(Errc::no_credentials, error.cause(), error.remedy(), error.service_code());
    }
  };
}

/// As with the AWS CLI, `--endpoint-url` does not apply to the services that credentials come from. It often names one
/// service's private endpoint, which could not answer them and should not be sent their tokens.
Access access_for_sources(Access access, const Profile& profile) {
  access.credentials = nullptr;
  configure_endpoints(access, profile);
  return access;
}

/// Reads the profile again. Its keys may have been rotated, but if it now names another role or account this throws,
/// so that a running process does not start to sign as someone else.
Profile reread_same_identity(const Profile& first) {
  Profile current = first.read_again();
  for (const char* key : {"role_arn", "sso_account_id", "sso_role_name", "login_session"}) {
    if (current.value(key) == first.value(key)) continue;
    refuse_profile(first, fmt::format("no longer has the {} that this process started with", key),
                   "put it back, or restart to take the new identity");
  }
  return current;
}

bool assumes_role(const Profile& profile) { return profile.has("role_arn") && !profile.has("web_identity_token_file"); }

bool has_static_keys(const Profile& profile) {
  return profile.has("aws_access_key_id") || profile.has("aws_secret_access_key");
}

/// Null if there is no token file. Each of the three settings comes from the environment or else from the profile.
CredentialSource web_identity_of(const Access& access, const Profile& profile, KeysInEnvironment environment) {
  const auto setting = [&](const std::string& variable, std::string_view key) {
    return environment == KeysInEnvironment::count ? profile.setting(variable, key) : profile.value(key);
  };
  const std::string token_file = setting("AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
  if (token_file.empty()) return nullptr;
  const Role role{setting("AWS_ROLE_ARN", "role_arn"), setting("AWS_ROLE_SESSION_NAME", "role_session_name")};
  if (role.arn.empty()) {
    throw Error(Errc::no_credentials, fmt::format("the web identity in '{}' has no role", token_file),
                "set AWS_ROLE_ARN, or the profile's role_arn");
  }
  return [=] { return assume_role_with_web_identity(access, role, token_file); };
}

/// The profile's credentials apart from a role that it assumes with those of another source. Null if it has none.
CredentialSource own_credentials_of(const Access& access, const Profile& profile, KeysInEnvironment environment) {
  if (CredentialSource source = web_identity_of(access, profile, environment)) return source;
  if (profile.has("sso_account_id") || profile.has("sso_role_name"))
    return [=] { return sso_credentials(access, reread_same_identity(profile)); };
  auto from_credentials_file = [profile] { return keys_in_credentials_file(profile.read_again()); };
  if (profile.in_credentials_file().contains("aws_access_key_id")) return from_credentials_file;
  if (profile.has("login_session")) return [=] { return login_credentials(access, reread_same_identity(profile)); };
  if (profile.has("credential_process")) return [=] { return process_credentials(profile.read_again()); };
  if (profile.in_config_file().contains("aws_access_key_id"))
    return [=] { return keys_in_config_file(profile.read_again()); };
  // A secret without its key is a mistake or half of a file, and that source says which key is missing.
  if (has_static_keys(profile)) return from_credentials_file;
  return nullptr;
}

CredentialSource credentials_of_credential_source(const Access& access, const Profile& profile) {
  const std::string kind = profile.value("credential_source");
  if (to_lower(kind) == "environment") return environment_credentials();
  if (to_lower(kind) == "ecscontainer") return container_credentials(access);
  if (to_lower(kind) == "ec2instancemetadata") return instance_source(profile);
  refuse_profile(profile, fmt::format("has the credential_source '{}'", kind),
                 "write Environment, EcsContainer or Ec2InstanceMetadata");
}

CredentialSource role_of(const Access& access, const Profile& profile, std::vector<std::string> visited);

/// `visited` has the profiles whose roles lead here, this one last.
CredentialSource credentials_of_source_profile(const Access& access, const Profile& profile,
                                               std::vector<std::string> visited) {
  constexpr size_t longest_chain = 32;
  const Profile source = profile.other(profile.value("source_profile"));
  if (!source.exists()) {
    profile.require_readable_files();
    refuse_profile(profile, fmt::format("has the source_profile '{}', which does not exist", source.name()),
                   "list the profiles with: aws configure list-profiles");
  }
  const bool has_own_keys = source.name() == profile.name() && has_static_keys(source);
  if ((std::ranges::contains(visited, source.name()) && !has_own_keys) || visited.size() > longest_chain) {
    refuse_profile(profile,
                   fmt::format("is in a chain of source_profile that does not end: {}", fmt::join(visited, ", ")),
                   fmt::format("end it within {} steps at a profile that has credentials", longest_chain));
  }
  // As in the AWS CLI, a source profile's keys outrank its role, though in the profile that was asked for the role
  // wins.
  if (assumes_role(source) && !has_static_keys(source)) return role_of(access, source, std::move(visited));
  if (CredentialSource own = own_credentials_of(access, source, KeysInEnvironment::ignored)) return own;
  refuse_profile(profile, fmt::format("has the source_profile '{}', which has no credentials", source.name()),
                 "give that profile credentials, or use a credential_source");
}

CredentialSource role_of(const Access& access, const Profile& profile, std::vector<std::string> visited) {
  if (profile.has("source_profile") && profile.has("credential_source"))
    refuse_profile(profile, "has both a source_profile and a credential_source", "keep only one of them");
  if (!profile.has("source_profile") && !profile.has("credential_source"))
    refuse_profile(profile, "has nothing to assume its role with", "give it a source_profile or a credential_source");
  visited.push_back(profile.name());
  Access with_source = access;
  with_source.credentials = profile.has("source_profile")
                                ? credentials_of_source_profile(access, profile, std::move(visited))
                                : credentials_of_credential_source(access, profile);
  return [with_source, profile] {
    const Profile current = reread_same_identity(profile);
    // The AWS CLI, too, leaves out a duration that is not a number.
    const std::optional<int> seconds = parse_number<int>(current.value("duration_seconds"));
    const Role role{current.value("role_arn"), current.value("role_session_name"), current.value("external_id"),
                    std::optional<std::chrono::seconds>(seconds), current.value("mfa_serial")};
    return assume_role(with_source, role, fmt::format(" of the profile '{}'", profile.name()));
  };
}

/// Null if the profile says nothing about credentials.
CredentialSource credentials_of(const Access& access, const Profile& profile, KeysInEnvironment environment) {
  const Access for_sources = access_for_sources(access, profile);
  return assumes_role(profile) ? role_of(for_sources, profile, {})
                               : own_credentials_of(for_sources, profile, environment);
}

CredentialSource first_configured(const Access& access, const Profile& profile, KeysInEnvironment environment) {
  return checked_source([&]() -> CredentialSource {
    if (environment == KeysInEnvironment::count && environment_variable("AWS_ACCESS_KEY_ID"))
      return keys_in_environment;
    if (CredentialSource source = credentials_of(access, profile, environment)) return source;
    profile.require_readable_files();
    if (CredentialSource source = older_files_source()) return source;
    if (has_container_endpoint()) return container_credentials(access);
    return instance_source(profile);
  });
}

}  // namespace

void refuse_profile(const Profile& profile, std::string_view fault, std::string remedy) {
  throw Error(Errc::no_credentials, fmt::format("the profile '{}' {}", profile.name(), fault), std::move(remedy));
}

CredentialSource credentials_for(const AwsOptions& options, const Access& access, const Profile& profile) {
  CredentialSource base = credentials_from_code(options);
  if (!base)
    base = first_configured(access, profile,
                            options.profile.empty() ? KeysInEnvironment::count : KeysInEnvironment::ignored);
  if (!options.role) return base;
  Access with_base = access_for_sources(access, profile);
  with_base.credentials = std::move(base);
  return role_credentials(with_base, *options.role);
}

CredentialSource default_credentials(const Access& access, const std::string& profile) {
  return first_configured(access, Profile::read(profile), KeysInEnvironment::count);
}

CredentialSource environment_credentials() {
  return checked_source([] { return keys_in_environment; });
}

CredentialSource web_identity_credentials(const Access& access) {
  return checked_source([&] {
    const std::optional<std::string> token_file = environment_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    const std::optional<std::string> arn = environment_variable("AWS_ROLE_ARN");
    if (!token_file || !arn) {
      throw Error(Errc::no_credentials, "the web identity is incomplete",
                  "set both AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN");
    }
    const Role role{*arn, environment_variable("AWS_ROLE_SESSION_NAME").value_or("")};
    return [access, role, path = *token_file] { return assume_role_with_web_identity(access, role, path); };
  });
}

CredentialSource profile_credentials(const Access& access, const std::string& name) {
  return checked_source([&] {
    const Profile profile = Profile::read(name);
    if (CredentialSource source = credentials_of(access, profile, KeysInEnvironment::ignored)) return source;
    profile.require_readable_files();
    refuse_profile(profile, "has no credentials", "give it keys, a role, a credential_process or a sign-in");
  });
}

CredentialSource container_credentials(const Access& access) {
  return checked_source([&] { return [ca_bundle = access.ca_bundle] { return keys_of_container(ca_bundle); }; });
}

CredentialSource instance_credentials(const std::string& profile) {
  return checked_source([&] { return instance_source(Profile::read(profile)); });
}

CredentialSource role_credentials(const Access& access, const Role& role) {
  return checked_source([&] { return [access, role] { return assume_role(access, role, ""); }; });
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
