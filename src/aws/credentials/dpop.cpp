#include "aws/credentials/dpop.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include <fmt/format.h>
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/x509.h>

#include "base/bytes.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

void require_usable_key(bool usable) {
  if (!usable) throw Error(Errc::corrupt_data, "has no P-256 key in dpopKey");
}

std::string base64_for_urls(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string as_32_bytes(const BIGNUM* number) {
  std::array<unsigned char, 32> bytes{};
  require_usable_key(BN_bn2binpad(number, bytes.data(), bytes.size()) >= 0);
  return {bytes.begin(), bytes.end()};
}

/// As for the AWS CLI, what is between the PEM's first and last lines counts, and not the kind of key that they name.
Owned<EVP_PKEY> read_private_key(std::string_view pem) {
  std::string base64;
  for (const std::string_view line : split(pem, '\n')) {
    if (!line.starts_with("-----")) base64 += trim(line);
  }
  const std::string der = from_base64(base64).value_or("");
  const auto* start = reinterpret_cast<const unsigned char*>(der.data());
  Owned<EVP_PKEY> key(d2i_AutoPrivateKey(nullptr, &start, std::ssize(der)), EVP_PKEY_free);
  require_usable_key(key != nullptr);
  return key;
}

std::string public_coordinate(const EVP_PKEY& key, const char* name) {
  BIGNUM* number = nullptr;
  require_usable_key(EVP_PKEY_get_bn_param(&key, name, &number) == 1);
  const Owned<BIGNUM> owner(number, BN_free);
  return base64_for_urls(as_32_bytes(number));
}

/// OpenSSL gives a signature in DER, and ES256 wants its two numbers side by side.
std::string sign_es256(EVP_PKEY& key, const std::string& text) {
  const Owned<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::array<unsigned char, 128> der{};
  size_t size = der.size();
  require_usable_key(EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, &key) == 1 &&
                     EVP_DigestSign(context.get(), der.data(), &size,
                                    reinterpret_cast<const unsigned char*>(text.data()), text.size()) == 1);
  const unsigned char* start = der.data();
  const Owned<ECDSA_SIG> signature(d2i_ECDSA_SIG(nullptr, &start, static_cast<long>(size)), ECDSA_SIG_free);
  require_usable_key(signature != nullptr);
  return as_32_bytes(ECDSA_SIG_get0_r(signature.get())) + as_32_bytes(ECDSA_SIG_get0_s(signature.get()));
}

std::string new_proof_id() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error(Errc::io, "OpenSSL has no random numbers");
  const std::string hex = to_hex(std::string(bytes.begin(), bytes.end()));
  return fmt::format("{}-{}-4{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(13, 3), hex.substr(17, 3),
                     hex.substr(20));
}

}  // namespace

std::string dpop_proof(std::string_view private_key, std::string_view url, WallTime now) {
  const Owned<EVP_PKEY> key = read_private_key(private_key);
  JsonWriter header;
  header.begin_object().member("typ", "dpop+jwt").member("alg", "ES256");
  header.key("jwk").begin_object().member("kty", "EC").member("crv", "P-256");
  header.member("x", public_coordinate(*key, OSSL_PKEY_PARAM_EC_PUB_X));
  header.member("y", public_coordinate(*key, OSSL_PKEY_PARAM_EC_PUB_Y)).end_object().end_object();
  JsonWriter claims;
  claims.begin_object().member("htm", "POST").member("htu", url).member("iat", epoch_millis(now) / 1000);
  claims.member("jti", new_proof_id()).end_object();
  const std::string content = base64_for_urls(header.take()) + "." + base64_for_urls(claims.take());
  return content + "." + base64_for_urls(sign_es256(*key, content));
}

}  // namespace tailrace::aws
