#pragma once

#include <string>

namespace tailrace {

/// How to reach AWS. Whatever is left empty is found as the AWS CLI finds it: in the environment, then in the profile.
struct AwsOptions {
  std::string region{};
  std::string profile{};
  /// Sends every service's requests here. For one service, set `AWS_ENDPOINT_URL_KINESIS` or its like instead.
  std::string endpoint_url{};
};

}  // namespace tailrace
