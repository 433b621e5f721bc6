#include "aws/access.hpp"

#include <fmt/format.h>

#include "aws/configured_endpoints.hpp"
#include "aws/credentials/chain.hpp"
#include "aws/credentials/from_code.hpp"
#include "aws/credentials/metadata.hpp"
#include "aws/profile.hpp"
#include "base/environment.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

std::string configured_region(const AwsOptions& options, const Profile& profile) {
  if (!options.region.empty()) return options.region;
  // AWS_REGION and the instance are where version 2 of the AWS CLI looks, and boto3 does not.
  std::string region = environment_variable("AWS_REGION").value_or(profile.setting("AWS_DEFAULT_REGION", "region"));
  if (!region.empty()) return region;
  profile.require_readable_files();
  region = region_of_instance(instance_metadata_options(profile));
  if (!region.empty()) return region;
  throw Error(Errc::invalid_argument, "no AWS region is configured",
              "pass --region, or set AWS_REGION or the profile's region");
}

/// `fips-us-east-1` and `us-east-1-fips` are older ways to ask for FIPS endpoints. Returns whether it was one of them.
bool take_fips_out_of(std::string& region) {
  for (const std::string_view mark : {"fips-", "-fips"}) {
    if (!region.contains(mark)) continue;
    region.erase(region.find(mark), mark.size());
    return true;
  }
  return false;
}

S3Addressing configured_s3_addressing(const Profile& profile) {
  const std::string style = nested_value(profile.values(), "s3", "addressing_style");
  if (style.empty() || style == "auto") return S3Addressing::automatic;
  if (style == "path") return S3Addressing::path;
  if (style == "virtual") return S3Addressing::virtual_host;
  throw Error(Errc::invalid_argument,
              fmt::format("the profile '{}' has '{}' for the addressing_style of s3", profile.name(), style),
              "write auto, path or virtual");
}

AccountEndpoints configured_account_endpoints(const Profile& profile) {
  const std::string mode = profile.setting("AWS_ACCOUNT_ID_ENDPOINT_MODE", "account_id_endpoint_mode");
  if (mode.empty() || to_lower(mode) == "preferred") return AccountEndpoints::preferred;
  if (to_lower(mode) == "disabled") return AccountEndpoints::disabled;
  if (to_lower(mode) == "required") return AccountEndpoints::required;
  throw Error(Errc::invalid_argument,
              fmt::format("AWS_ACCOUNT_ID_ENDPOINT_MODE, or the profile's account_id_endpoint_mode, is '{}'", mode),
              "write preferred, disabled or required");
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
  check_credential_options(options);
  const Profile profile = Profile::read(options.profile);
  Access access;
  access.region = checked_region(configured_region(options, profile));
  access.fips = take_fips_out_of(access.region) || profile.is_on("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint");
  access.dual_stack = profile.is_on("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint");
  access.s3_addressing = configured_s3_addressing(profile);
  access.account_endpoints = configured_account_endpoints(profile);
  access.ca_bundle = profile.setting("AWS_CA_BUNDLE", "ca_bundle");
  access.endpoints_from_code = options.endpoints;
  configure_endpoints(access, profile, options.endpoint_url);
  access.credentials = credentials_for(options, access, profile);
  return access;
}

}  // namespace tailrace::aws
