#pragma once

#include <filesystem>
#include <string>

#include "base/environment.hpp"

namespace tailrace {

/// The paths built into libcurl and OpenSSL point into the environment that they were built for, which an installed
/// copy does not have.
inline std::string system_ca_bundle() {
  if (const auto named = environment_variable("SSL_CERT_FILE")) return *named;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  return {};
}

}  // namespace tailrace
