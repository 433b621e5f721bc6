// AWS's Signature Version 4.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/runtime/http.hpp"

namespace tailrace {

/// What a secret key becomes for one day, region and service. `day` is like 20260131.
class SigningKey {
 public:
  SigningKey(std::string_view secret_key, std::string_view day, std::string_view region, std::string_view service);

  /// Such as `20260131/eu-west-1/kinesis/aws4_request`.
  const std::string& scope() const { return scope_; }
  std::string signature(std::string_view timestamp, std::string_view canonical_request);

 private:
  std::string scope_;
  HmacSha256 hmac_;
};

/// The headers that every signed request has, whoever signs it.
HttpHeaders headers_to_sign(const Signing& signing);

/// Signs the calls of the JSON and CBOR protocols, which a worker makes many times a second. libcurl would derive the
/// key anew for each. It still signs whatever has a path or a query, since those have rules of their own.
class Signer {
 public:
  static bool can_sign(const HttpRequest& request);
  /// Adds the headers of the signature.
  void sign(HttpRequest& request);

 private:
  struct CachedKey {
    std::string secret_key;
    std::string day;
    SigningKey key;
  };

  SigningKey& key_for(const Signing& signing, std::string_view day);

  /// By service and region.
  std::map<std::pair<std::string, std::string>, CachedKey> keys_;
};

}  // namespace tailrace
