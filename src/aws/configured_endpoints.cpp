#include "aws/configured_endpoints.hpp"

#include <fmt/format.h>

#include "aws/endpoint.hpp"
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
  const auto configure = [&](const Service& service, std::string url) {
    if (url.empty()) url = for_all.empty() ? configured_endpoint(profile, service) : for_all;
    if (!url.empty()) access.endpoints[std::string(service.id)] = checked_endpoint(url);
  };
  const AwsEndpoints& from_code = access.endpoints_from_code;
  configure(kinesis, from_code.kinesis);
  configure(dynamodb, from_code.dynamodb);
  configure(s3, from_code.s3);
  configure(sts, from_code.sts);
  configure(cloudwatch, from_code.cloudwatch);
  configure(sso, from_code.sso);
  configure(sso_oidc, from_code.sso_oidc);
  configure(signin, from_code.signin);
  // A local server that stands in for every service is not asked about backups.
  if (dynamodb_is_at_aws(access) || !from_code.backup.empty() || !endpoint_variable_for(backup).empty() ||
      !endpoint_in_services_section(profile, backup).empty()) {
    configure(backup, from_code.backup);
  }
}

}  // namespace tailrace::aws
