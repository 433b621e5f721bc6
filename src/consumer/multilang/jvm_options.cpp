#include "consumer/multilang/jvm_options.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::multilang {
namespace {

/// In Java these choose an identity or a server. If we ignored one, we could sign as somebody else or read another
/// stream.
void refuse_unsupported_option(const std::string& option) {
  static const std::map<std::string_view, std::string_view> variables = {
      {"-Daws.configFile", "AWS_CONFIG_FILE"},
      {"-Daws.sharedCredentialsFile", "AWS_SHARED_CREDENTIALS_FILE"},
      {"-Daws.roleArn", "AWS_ROLE_ARN"},
      {"-Daws.webIdentityTokenFile", "AWS_WEB_IDENTITY_TOKEN_FILE"},
      {"-Daws.containerCredentialsFullUri", "AWS_CONTAINER_CREDENTIALS_FULL_URI"},
      {"-Daws.containerCredentialsPath", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"},
      {"-Daws.endpointUrl", "AWS_ENDPOINT_URL"},
      {"-Daws.endpointUrlKinesis", "AWS_ENDPOINT_URL_KINESIS"},
      {"-Daws.endpointUrlDynamodb", "AWS_ENDPOINT_URL_DYNAMODB"},
      {"-Daws.endpointUrlCloudwatch", "AWS_ENDPOINT_URL_CLOUDWATCH"},
      {"-Daws.endpointUrlSts", "AWS_ENDPOINT_URL_STS"},
  };
  const auto found =
      std::ranges::find(variables, to_lower(option), [](const auto& entry) { return to_lower(entry.first); });
  if (found != variables.end()) {
    throw Error(Errc::invalid_argument, fmt::format("{} is not read here", option),
                fmt::format("set {} in its place", found->second));
  }
}

}  // namespace

SystemProperties read_jvm_options(const std::vector<std::string>& options, const Logger& log) {
  const auto used = split("aws.accessKeyId aws.secretAccessKey aws.sessionToken aws.region aws.profile", ' ');
  SystemProperties system;
  for (const std::string& option : options) {
    const std::string name = option.substr(0, option.find('='));
    refuse_unsupported_option(name);
    if (name.starts_with("-D") && name != option && std::ranges::contains(used, name.substr(2))) {
      system[name.substr(2)] = option.substr(name.size() + 1);
    } else {
      log.info("{} has no meaning here: it is for the JVM", name);
    }
  }
  return system;
}

}  // namespace tailrace::multilang
