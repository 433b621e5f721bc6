// What AwsOptions, the environment and the profile come to: the region, the endpoints and the source of credentials.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "aws/service.hpp"
#include "base/time.hpp"
#include "tailrace/aws_options.hpp"

namespace tailrace::aws {

class Profile;

using Credentials = AwsCredentials;
using Role = AwsRole;

/// May block, and may be called from several threads at once. Throws `Errc::no_credentials`, or a transient error if
/// its own service answered with one. It caches nothing for long: that is the job of a CredentialCache.
using CredentialSource = std::function<Credentials()>;

/// Whether a bucket is named in the host or in the path, as in the profile's `s3.addressing_style`.
enum class S3Addressing { automatic, path, virtual_host };
/// Whether DynamoDB is called at a host of the account's own, as in `AWS_ACCOUNT_ID_ENDPOINT_MODE`.
enum class AccountEndpoints { preferred, disabled, required };

/// Where requests go, and who signs them.
struct Access {
  std::string region;
  /// Without one, requests go unsigned.
  CredentialSource credentials;
  /// Replaces the regional endpoint, by `Service::id`.
  std::map<std::string, std::string, std::less<>> endpoints;
  /// The certificates that TLS trusts. Empty means the system's.
  std::string ca_bundle;
  /// These choose among the regional endpoints.
  bool fips = false;
  bool dual_stack = false;
  S3Addressing s3_addressing = S3Addressing::automatic;
  AccountEndpoints account_endpoints = AccountEndpoints::preferred;
  /// Already among `endpoints`. They are kept apart too, since they outrank those of any profile that is read later.
  AwsEndpoints endpoints_from_code{};

  /// Empty if the service is at its regional endpoint.
  std::string custom_endpoint(const Service& service) const {
    const auto found = endpoints.find(service.id);
    return found == endpoints.end() ? "" : found->second;
  }
};

/// Fills in what the options leave open from the environment and the profile, or last the instance's region.
Access resolve_access(const AwsOptions& options);
/// Replaces `access.endpoints`. `access.endpoints_from_code` rank first, then `for_all`, the environment and the
/// profile.
void configure_endpoints(Access& access, const Profile& profile, const std::string& for_all = {});

/// Returns it in lower case, or throws `Errc::invalid_argument`.
std::string checked_region(std::string_view text);
/// Returns it without a final slash, or throws `Errc::invalid_argument`.
std::string checked_endpoint(std::string_view url);

}  // namespace tailrace::aws
