#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/runtime/task.hpp"

namespace tailrace {

/// A connected byte stream. One read and one write may be under way at once, and cancelling either leaves it fit only
/// to be destroyed. Both throw `Errc::unavailable` once it has ended. Neither has a timeout.
class Socket {
 public:
  virtual ~Socket() = default;

  /// At least one byte, valid until the next read.
  virtual Task<std::string_view> read() = 0;
  virtual Task<> write(std::string bytes) = 0;
};

/// Opens another connection to one server. Throws `Errc::unavailable`, or `Errc::rejected` if it cannot be trusted.
using Connector = std::function<Task<std::unique_ptr<Socket>>()>;

struct SocketAddress {
  std::string host;
  uint16_t port = 0;
  /// The certificate must be for `host`.
  bool tls = true;
  /// The certificates that TLS trusts. Empty means the system's.
  std::string ca_bundle{};
};

/// The file of certificates to trust: `configured`, or the system's if that is empty. The defaults of libcurl and
/// OpenSSL are of no use, since they point into the environment that those were built in, which a user does not have.
std::string ca_bundle_or_default(const std::string& configured);

}  // namespace tailrace
