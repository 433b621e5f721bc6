#include "consumer/multilang/providers.hpp"

#include <array>
#include <ranges>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "aws/service.hpp"
#include "base/require.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::multilang {
namespace {

using enum Provider::Kind;

/// The names of the Java SDK 2 come first, in the order of `Provider::Kind`, and then other names for the same kinds.
constexpr auto provider_names = std::to_array<std::pair<std::string_view, Provider::Kind>>({
    {"DefaultCredentialsProvider", default_chain},
    {"EnvironmentVariableCredentialsProvider", environment},
    {"SystemPropertyCredentialsProvider", system_properties},
    {"ProfileCredentialsProvider", profile},
    {"WebIdentityTokenFileCredentialsProvider", web_identity},
    {"ContainerCredentialsProvider", container},
    {"InstanceProfileCredentialsProvider", instance},
    {"StsAssumeRoleCredentialsProvider", role},
    {"KclStsAssumeRoleCredentialsProvider", role},
    {"DefaultAWSCredentialsProviderChain", default_chain},
    {"SystemPropertiesCredentialsProvider", system_properties},
    {"WebIdentityTokenCredentialsProvider", web_identity},
    {"EC2ContainerCredentialsProviderWrapper", container},
    {"STSAssumeRoleSessionCredentialsProvider", role},
    {"KclSTSAssumeRoleSessionCredentialsProvider", role},
});

std::string_view name_of(const Provider& provider) {
  return provider_names.at(static_cast<size_t>(provider.kind)).first;
}

Provider::Kind kind_named(std::string_view qualified) {
  const std::string_view name = qualified.substr(qualified.rfind('.') + 1);
  // A class of the same name in someone's own package is not the SDK's.
  const bool from_aws =
      name == qualified || qualified.starts_with("software.amazon.") || qualified.starts_with("com.amazonaws.");
  for (const auto& [candidate, kind] : provider_names) {
    if (from_aws && to_lower(candidate) == to_lower(name)) return kind;
  }
  const auto guess = closest_match(name, std::views::keys(provider_names) | std::ranges::to<std::vector>());
  // What does not look like a class may be a key that was pasted in the wrong place.
  const bool is_class = is_resource_name(qualified) && (guess || name != qualified || name.contains("Provider"));
  throw Error(Errc::invalid_argument,
              fmt::format("{} is not a credentials provider that works without Java",
                          is_class ? fmt::format("'{}'", qualified) : "an entry"),
              guess ? fmt::format("did you mean '{}'?", *guess) : "use a profile with credential_process in its place");
}

void apply_role_option(Provider& provider, std::string_view option) {
  const size_t equals = option.find('=');
  const std::string_view key = equals == std::string_view::npos ? "" : trim(option.substr(0, equals));
  const std::string_view value = trim(option.substr(equals + 1));
  if (key == "externalId") {
    provider.role.external_id = value;
  } else if (key == "endpointRegion") {
    provider.sts_region = aws::checked_region(value);
  } else if (const auto parts = split(value, '^'); key == "endpoint" && parts.size() == 2) {
    provider.sts_endpoint =
        aws::checked_endpoint(fmt::format("{}{}", parts[0].contains("://") ? "" : "https://", parts[0]));
    provider.sts_region = aws::checked_region(parts[1]);
  } else {
    throw Error(Errc::invalid_argument, "a role has an option that is not known",
                "the options are externalId=ID, endpointRegion=REGION and endpoint=HOST^REGION");
  }
}

Provider parse_provider(std::string_view entry) {
  std::vector<std::string_view> parts = split(entry, '|');
  for (std::string_view& part : parts) part = trim(part);
  Provider provider{.kind = kind_named(parts[0])};
  if (provider.kind == role) {
    if (parts.size() < 3 || !parts[1].starts_with("arn:") || parts[2].empty() || parts[2].starts_with("externalId=")) {
      throw Error(Errc::invalid_argument, "a role lacks its ARN or its session name",
                  "write StsAssumeRoleCredentialsProvider|ROLE_ARN|SESSION_NAME");
    }
    provider.role = {std::string(parts[1]), std::string(parts[2])};
    for (const std::string_view option : std::span(parts).subspan(3)) apply_role_option(provider, option);
  } else if (provider.kind == profile && parts.size() == 2) {
    provider.profile = parts[1].substr(parts[1].starts_with("profileName=") ? parts[1].find('=') + 1 : 0);
  } else if (parts.size() > 1) {
    throw Error(Errc::invalid_argument, fmt::format("{} has too many arguments", name_of(provider)));
  }
  return provider;
}

std::string value_in(const SystemProperties& system, std::string_view name) {
  const auto found = system.find(name);
  return found == system.end() ? "" : found->second;
}

aws::CredentialSource system_credentials(const SystemProperties& system) {
  return [keys = aws::Credentials{.access_key = value_in(system, "aws.accessKeyId"),
                                  .secret_key = value_in(system, "aws.secretAccessKey"),
                                  .session_token = value_in(system, "aws.sessionToken"),
                                  .origin = "the keys on the Java command line"}] {
    if (!keys.access_key.empty() && !keys.secret_key.empty()) return keys;
    throw Error(Errc::no_credentials, "the command line lacks -Daws.accessKeyId or -Daws.secretAccessKey");
  };
}

aws::CredentialSource source_for(const Provider& provider, aws::Access access, const SystemProperties& system,
                                 const std::string& chosen_profile) {
  const std::string usual_profile = chosen_profile.empty() ? value_in(system, "aws.profile") : chosen_profile;
  if (chosen_profile.empty()) {
    if (!usual_profile.empty()) access.credentials = aws::default_credentials(access, usual_profile);
    if (system.contains("aws.accessKeyId") || system.contains("aws.secretAccessKey"))
      access.credentials = system_credentials(system);
  }
  switch (provider.kind) {
    case default_chain:
      return access.credentials;
    case environment:
      return aws::environment_credentials();
    case system_properties:
      return system_credentials(system);
    case profile:
      return aws::profile_credentials(access, provider.profile.empty() ? usual_profile : provider.profile);
    case web_identity:
      return aws::web_identity_credentials(access);
    case container:
      return aws::container_credentials(access);
    case instance:
      return aws::instance_credentials(usual_profile);
    case role:
      break;
  }
  if (!provider.sts_region.empty()) access.region = provider.sts_region;
  if (!provider.sts_endpoint.empty()) access.endpoints[std::string(aws::sts.id)] = provider.sts_endpoint;
  return aws::role_credentials(access, provider.role);
}

}  // namespace

std::vector<Provider> parse_providers(std::string_view text) {
  std::vector<Provider> providers;
  for (const std::string_view entry : split(text, ',')) {
    if (!trim(entry).empty()) providers.push_back(parse_provider(entry));
  }
  require_valid(!providers.empty(), "it names no provider", "write DefaultCredentialsProvider");
  return providers;
}

std::string describe(const std::vector<Provider>& providers) {
  std::vector<std::string> entries;
  for (const Provider& provider : providers) {
    std::string entry(name_of(provider));
    if (!provider.profile.empty()) entry += "|" + provider.profile;
    if (provider.kind == role) entry += fmt::format("|{}|{}", provider.role.arn, provider.role.session_name);
    if (!provider.role.external_id.empty()) entry += "|externalId=(hidden)";
    if (!provider.sts_endpoint.empty()) {
      entry += fmt::format("|endpoint={}^{}", url_without_secrets(provider.sts_endpoint), provider.sts_region);
    } else if (!provider.sts_region.empty()) {
      entry += "|endpointRegion=" + provider.sts_region;
    }
    entries.push_back(std::move(entry));
  }
  return fmt::format("{}", fmt::join(entries, ", "));
}

aws::CredentialSource make_credentials(const std::vector<Provider>& providers, const aws::Access& access,
                                       const SystemProperties& system, const std::string& chosen_profile,
                                       const Logger& log) {
  std::vector<aws::NamedSource> sources;
  sources.reserve(providers.size());
  for (const Provider& provider : providers)
    sources.push_back({std::string(name_of(provider)), source_for(provider, access, system, chosen_profile)});
  return aws::first_working(std::move(sources), log);
}

}  // namespace tailrace::multilang
