#pragma once

#include <filesystem>
#include <string>

#include "base/environment.hpp"

namespace tailrace {

/// The file of certificates to trust: `configured`, or the system's if that is empty. The defaults of libcurl and
/// OpenSSL are of no use, since they point into the environment that those were built in, which a user does not have.
inline std::string ca_bundle_or_default(const std::string& configured) {
  if (!configured.empty()) return configured;
  if (const auto named = environment_variable("SSL_CERT_FILE")) return *named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  return {};
}

}  // namespace tailrace
