// IAM Identity Center, after `aws sso login`. aws-c-auth's provider does not refresh the token, which lasts an hour,
// and always connects to port 443 whatever endpoint is configured.
#pragma once

#include "aws/access.hpp"
#include "aws/profile.hpp"

namespace tailrace::aws {

Credentials sso_credentials(Access access, const Profile& profile);

}  // namespace tailrace::aws
