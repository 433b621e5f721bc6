// The AWS SDK reads the profiles for us. It makes none of our service calls.
#include "aws/access.hpp"

#include <algorithm>
#include <mutex>

#include <aws/core/Aws.h>
#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <fmt/format.h>

#include "aws/credentials.hpp"
#include "aws/service.hpp"
#include "support/environment.hpp"
#include "support/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

// Never shut down: another consumer in this process may still be using the SDK.
void start_sdk() {
  static std::once_flag started;
  std::call_once(started, [] {
    Aws::SDKOptions options;
    // The default is a thread per core, for what is at most one request an hour.
    options.ioOptions.clientBootstrap_create_fn = [] {
      Aws::Crt::Io::EventLoopGroup loops(1);
      Aws::Crt::Io::DefaultHostResolver resolver(loops, 8, 30);
      return std::make_shared<Aws::Crt::Io::ClientBootstrap>(loops, resolver);
    };
    Aws::InitAPI(options);
  });
}

std::string first_of(std::initializer_list<std::optional<std::string>> candidates) {
  const auto* found = std::ranges::find_if(candidates, [](const auto& text) { return text && !text->empty(); });
  return found == candidates.end() ? "" : **found;
}

std::string checked_region(std::string region) {
  if (region.empty()) {
    throw Error(Errc::invalid_argument, "no AWS region is configured",
                "pass --region, or set AWS_REGION or the profile's region");
  }
  if (region.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    throw Error(Errc::invalid_argument, fmt::format("'{}' is not an AWS region", region), "use a name like eu-west-1");
  }
  return region;
}

std::string checked_endpoint(std::string url) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    throw Error(Errc::invalid_argument, fmt::format("the endpoint '{}' is not a URL", url),
                "begin it with https:// or http://");
  }
  if (url.ends_with('/')) url.pop_back();
  return url;
}

}  // namespace

Access resolve_access(const AwsOptions& options) {
  start_sdk();
  const std::string named = first_of({options.profile, environment_variable("AWS_PROFILE")});
  if (!named.empty() && !Aws::Config::HasCachedConfigProfile(named) &&
      !Aws::Config::HasCachedCredentialsProfile(named)) {
    throw Error(Errc::invalid_argument, fmt::format("the AWS profile '{}' does not exist", named),
                "list the profiles with: aws configure list-profiles");
  }
  const Aws::Config::Profile profile = Aws::Config::GetCachedConfigProfile(first_of({named, "default"}));

  Access access;
  access.region = checked_region(first_of({options.region, environment_variable("AWS_REGION"),
                                           environment_variable("AWS_DEFAULT_REGION"), profile.GetRegion()}));
  access.ca_bundle = first_of({environment_variable("AWS_CA_BUNDLE"), profile.GetValue("ca_bundle")});
  const auto& by_service = profile.GetServices().GetEndpoints();
  for (const Service& service : {kinesis, dynamodb, s3, sts, cloudwatch}) {
    const std::string id(service.id);
    const std::string url = first_of(
        {options.endpoint_url, environment_variable("AWS_ENDPOINT_URL_" + id), environment_variable("AWS_ENDPOINT_URL"),
         by_service.contains(id) ? by_service.at(id) : "", profile.GetValue("endpoint_url")});
    if (!url.empty()) access.endpoints[id] = checked_endpoint(url);
  }
  // As with the AWS CLI, a profile that is asked for by name outranks keys in the environment.
  access.credentials =
      options.profile.empty() ? default_credentials(access) : profile_credentials(access, options.profile);
  return access;
}

}  // namespace tailrace::aws
