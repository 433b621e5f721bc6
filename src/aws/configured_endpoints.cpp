#include "aws/configured_endpoints.hpp"

#include <fmt/format.h>

#include "aws/backup.hpp"
#include "base/environment.hpp"
#include "base/text.hpp"

namespace tailrace::aws {
namespace {

std::string endpoint_variable_for(const Service& service) {
  return environment_variable(fmt::format("AWS_ENDPOINT_URL_{}", service.id)).value_or("");
}

std::string endpoint_in_services_section(const Profile& profile, const Service& service) {
  return nested_value(profile.services(), to_lower(service.id), "endpoint_url");
}

std::string configured_endpoint(const Profile& profile, const Service& service) {
  if (profile.is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls")) return {};
  std::string url = endpoint_variable_for(service);
  if (url.empty()) url = environment_variable("AWS_ENDPOINT_URL").value_or("");
  if (url.empty()) url = endpoint_in_services_section(profile, service);
  return url.empty() ? profile.value("endpoint_url") : url;
}

}  // namespace

void configure_endpoints(Access& access, const Profile& profile, const std::string& for_all) {
  access.endpoints.clear();
  const auto configure = [&](const Service& service) {
    const std::string url = for_all.empty() ? configured_endpoint(profile, service) : for_all;
    if (!url.empty()) access.endpoints[std::string(service.id)] = checked_endpoint(url);
  };
  for (const Service& service : {kinesis, dynamodb, s3, sts, cloudwatch, sso, sso_oidc, signin}) configure(service);
  // A local server that stands in for every service is not asked about backups.
  if (dynamodb_is_at_aws(access) || !endpoint_variable_for(backup).empty() ||
      !endpoint_in_services_section(profile, backup).empty()) {
    configure(backup);
  }
}

}  // namespace tailrace::aws
