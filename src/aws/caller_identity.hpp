#pragma once

#include <optional>
#include <string>

#include "aws/client.hpp"

namespace tailrace::aws {

struct CallerIdentity {
  std::string arn;
  /// The reply's Date header.
  std::optional<WallTime> server_time;
};

/// Asks STS who signs the client's requests. That needs no permission.
Task<CallerIdentity> get_caller_identity(Client& sts_client);

}  // namespace tailrace::aws
