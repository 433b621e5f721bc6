// aws/credentials finds the keys that requests are signed with. This file chooses a source, sources.hpp has the
// sources, and cache.hpp keeps their keys fresh for a client.
//
// The choice is made once, when a source is made, and contacts nothing. Each call then reads that source's files again.
// If the choice were made at each call, a file that is caught half-written would have us sign as the instance instead.
//
// aws-c-auth's default chain is not used because it has another order than the AWS CLI, and goes on to the next
// identity when one fails. sources.hpp says why that library's single providers are not used either.
#pragma once

#include <string>
#include <vector>

#include "aws/access.hpp"
#include "base/logger.hpp"

namespace tailrace::aws {

/// Those of the options, or else the first source that is configured, in the AWS CLI's order. If that one fails, so
/// does this. The options' role is assumed with them.
CredentialSource credentials_for(const AwsOptions& options, const Access& access, const Profile& profile);

// What follows is for the providers that the multilang daemon's properties can name. The Access comes from
// `resolve_access`, and an empty name means the profile that the environment names, or else `default`.

CredentialSource default_credentials(const Access& access, const std::string& profile = {});
CredentialSource environment_credentials();
CredentialSource web_identity_credentials(const Access& access);
/// Only what the profile itself gives.
CredentialSource profile_credentials(const Access& access, const std::string& name);
CredentialSource container_credentials(const Access& access);
CredentialSource instance_credentials(const std::string& profile);

/// Assumes the role with the credentials of `access`, at its STS.
CredentialSource role_credentials(const Access& access, const Role& role);

struct NamedSource {
  std::string name;
  CredentialSource source;
};

/// Warns of each source that it passes over, and keeps for good to the first that works.
CredentialSource first_working(std::vector<NamedSource> sources, Logger log);

}  // namespace tailrace::aws
