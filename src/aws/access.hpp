#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "support/time.hpp"
#include "tailrace/aws_options.hpp"

namespace tailrace::aws {

struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::optional<WallTime> expires;
};

/// May block, and may be called from several threads at once. Throws `Errc::no_credentials`.
using CredentialSource = std::function<Credentials()>;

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
};

/// Fills in what the options leave open from the environment and the profile. Contacts nothing.
Access resolve_access(const AwsOptions& options);

/// Returns it in lower case, or throws `Errc::invalid_argument`.
std::string checked_region(std::string_view text);
/// Returns it without a final slash, or throws `Errc::invalid_argument`.
std::string checked_endpoint(std::string_view url);

}  // namespace tailrace::aws
