#pragma once

#include <string>
#include <vector>

#include "aws/access.hpp"
#include "support/logger.hpp"

// Making a source contacts nothing. An Access, which must come from `resolve_access`, says where STS is.
namespace tailrace::aws {

/// The first that is configured of: keys in the environment, a web identity, the profile, the container, the instance.
/// If that one fails, so does this, where the SDK's own chain would go on to another identity.
CredentialSource default_credentials(const Access& access, const std::string& profile = {});

CredentialSource environment_credentials();
CredentialSource web_identity_credentials(const Access& access);
/// An empty name means AWS_PROFILE, or else `default`.
CredentialSource profile_credentials(const Access& access, const std::string& name);
CredentialSource container_credentials();
CredentialSource instance_credentials();

struct Role {
  std::string arn;
  std::string session_name{};
  std::string external_id{};
};

/// Assumes the role anew each time, signing with the credentials of `access`.
CredentialSource role_credentials(const Access& access, const Role& role);

struct NamedSource {
  std::string name;
  CredentialSource source;
};

/// Warns of each source that it passes over, and keeps for good to the first that works.
CredentialSource first_working(std::vector<NamedSource> sources, Logger log);

}  // namespace tailrace::aws
