// Which source of credentials is used. The sources themselves are in sources/.
//
// The choice is made once, when a source is made, and contacts nothing. Each call then reads that source's files again.
// If the choice were made at each call, a file that is caught half-written would have us sign as the instance instead.
//
// aws-c-auth's default chain is not used because it has another order than the AWS CLI, and goes on to the next
// identity when one fails. The header of each source says why that library's provider for it is not used either.
#pragma once

#include <string>
#include <vector>

#include "aws/access.hpp"
#include "base/logger.hpp"

namespace tailrace::aws {

class Profile;

/// As with the AWS CLI, `--profile` has the environment's keys and web identity ignored, and AWS_PROFILE does not.
enum class KeysInEnvironment { count, ignored };

/// The first that is configured, in the AWS CLI's order. If that one fails, so does this.
CredentialSource first_configured(const Access& access, const Profile& profile, KeysInEnvironment environment);

// In what follows, the Access comes from `resolve_access`, and an empty name means the profile that the environment
// names, or else `default`.

CredentialSource default_credentials(const Access& access, const std::string& profile = {});
CredentialSource environment_credentials();
CredentialSource web_identity_credentials(const Access& access);
/// Only what the profile itself gives.
CredentialSource profile_credentials(const Access& access, const std::string& name);
CredentialSource container_credentials(const Access& access);
CredentialSource instance_credentials(const std::string& profile);

struct Role {
  std::string arn;
  std::string session_name{};
  std::string external_id{};
  std::string mfa_serial{};
  std::optional<int> duration_seconds{};
};

/// Assumes the role with the credentials of `access`, at its STS.
CredentialSource role_credentials(const Access& access, const Role& role);

struct NamedSource {
  std::string name;
  CredentialSource source;
};

/// Warns of each source that it passes over, and keeps for good to the first that works.
CredentialSource first_working(std::vector<NamedSource> sources, Logger log);

}  // namespace tailrace::aws
