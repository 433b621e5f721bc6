#pragma once

#include <string>

#include "aws/access.hpp"
#include "aws/profile.hpp"

namespace tailrace::aws {

/// Replaces `access.endpoints` with those that the environment and the profile name. `for_all` outranks them, and
/// `access.endpoints_from_code` outrank that.
void configure_endpoints(Access& access, const Profile& profile, const std::string& for_all = {});

}  // namespace tailrace::aws
