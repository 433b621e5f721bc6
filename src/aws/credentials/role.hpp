// Roles, from STS. aws-c-auth's providers cannot send an MFA code, always connect to port 443 whatever endpoint is
// configured, and have a host table of their own, without FIPS or dual-stack hosts.
#pragma once

#include "aws/credentials/chain.hpp"

namespace tailrace::aws {

/// Signs with the credentials of `access`. `whose` follows the role's ARN in the origin, as in " of the profile 'a'".
Credentials assume_role(const Access& access, const Role& role, std::string_view whose);

Credentials assume_role_with_web_identity(const Access& access, const Role& role, const std::string& token_file);

}  // namespace tailrace::aws
