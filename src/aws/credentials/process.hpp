// aws-c-auth's provider runs the command in a shell, sends its stderr to /dev/null, and waits for it without a limit.
#pragma once

#include "aws/access.hpp"
#include "aws/profile.hpp"

namespace tailrace::aws {

/// Runs the profile's `credential_process`.
Credentials process_credentials(const Profile& profile);

}  // namespace tailrace::aws
