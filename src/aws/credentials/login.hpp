// A console session, after `aws login`. aws-c-auth's provider knows only the sign-in host of the `aws` partition, and
// always connects to port 443 whatever endpoint is configured.
#pragma once

#include "aws/access.hpp"
#include "aws/profile.hpp"

namespace tailrace::aws {

Credentials login_credentials(const Access& access, const Profile& profile);

}  // namespace tailrace::aws
