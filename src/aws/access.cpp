// The AWS SDK reads the profiles for us. It makes none of our service calls.
#include "aws/access.hpp"

#include <algorithm>

#include <aws/core/config/ConfigAndCredentialsCacheManager.h>
#include <fmt/format.h>

#include "aws/backup.hpp"
#include "aws/credentials.hpp"
#include "aws/sdk.hpp"
#include "aws/service.hpp"
#include "support/environment.hpp"
#include "support/secrets.hpp"
#include "support/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

std::string first_of(std::initializer_list<std::optional<std::string>> candidates) {
  const auto* found = std::ranges::find_if(candidates, [](const auto& text) { return text && !text->empty(); });
  return found == candidates.end() ? "" : **found;
}

}  // namespace

std::string checked_region(std::string_view text) {
  if (is_resource_name(text) && !text.contains('.') && !text.contains('_')) return to_lower(text);
  throw Error(Errc::invalid_argument, fmt::format("'{}' is not an AWS region", text), "use a name like eu-west-1");
}

std::string checked_endpoint(std::string_view url) {
  if (url.ends_with('/')) url.remove_suffix(1);
  if ((url.starts_with("http://") || url.starts_with("https://")) && !url.contains(' ')) return std::string(url);
  throw Error(Errc::invalid_argument, fmt::format("the endpoint '{}' is not a URL", url_without_secrets(url)),
              "begin it with https:// or http://, and leave out spaces");
}

Access resolve_access(const AwsOptions& options) {
  start_sdk();
  const std::string named = first_of({options.profile, environment_variable("AWS_PROFILE")});
  if (!named.empty() && !Aws::Config::HasCachedConfigProfile(named) &&
      !Aws::Config::HasCachedCredentialsProfile(named)) {
    throw Error(Errc::invalid_argument, fmt::format("the AWS profile '{}' does not exist", named),
                "list the profiles with: aws configure list-profiles");
  }
  const Aws::Config::Profile profile = Aws::Config::GetCachedConfigProfile(first_of({named, "default"}));

  const std::string region = first_of({options.region, environment_variable("AWS_REGION"),
                                       environment_variable("AWS_DEFAULT_REGION"), profile.GetRegion()});
  if (region.empty()) {
    throw Error(Errc::invalid_argument, "no AWS region is configured",
                "pass --region, or set AWS_REGION or the profile's region");
  }

  Access access;
  access.region = checked_region(region);
  access.ca_bundle = first_of({environment_variable("AWS_CA_BUNDLE"), profile.GetValue("ca_bundle")});
  const auto& by_service = profile.GetServices().GetEndpoints();
  for (const Service& service : {kinesis, dynamodb, s3, sts, cloudwatch, backup}) {
    const std::string id(service.id);
    const bool has_own = environment_variable("AWS_ENDPOINT_URL_" + id) || by_service.contains(id);
    if (id == backup.id && !has_own && !dynamodb_is_at_aws(access)) continue;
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
