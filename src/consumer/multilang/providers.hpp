#pragma once

#include <map>
#include <string>
#include <vector>

#include "aws/credentials/chain.hpp"
#include "base/logger.hpp"

namespace tailrace::multilang {

/// The `-Daws.*` options of a Java command line, by name.
using SystemProperties = std::map<std::string, std::string, std::less<>>;

/// One entry of `AwsCredentialsProvider`.
struct Provider {
  /// In the order of their names in providers.cpp.
  enum class Kind { default_chain, environment, system_properties, profile, web_identity, container, instance, role };

  Kind kind = Kind::default_chain;
  std::string profile{};
  aws::Role role{};
  std::string sts_region{};
  std::string sts_endpoint{};
};

/// Reads `Name|argument|key=value, ...`, with the names of either generation of the Java SDK. Where Java drops an entry
/// or an option that it cannot use, this throws `Errc::invalid_argument`, and never with a secret in its message.
std::vector<Provider> parse_providers(std::string_view text);

/// In the same form, with secrets hidden.
std::string describe(const std::vector<Provider>& providers);

/// `access` has the default credentials, which also sign for a role. `chosen_profile` is `AwsOptions::profile`, and
/// outranks `system`.
aws::CredentialSource make_credentials(const std::vector<Provider>& providers, const aws::Access& access,
                                       const SystemProperties& system, const std::string& chosen_profile,
                                       const Logger& log);

}  // namespace tailrace::multilang
