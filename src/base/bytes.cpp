#include "base/bytes.hpp"

#include <openssl/evp.h>
#include <simdutf.h>

#include "tailrace/error.hpp"

namespace tailrace {
namespace {

constexpr size_t sha256_bytes = 32;

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

[[noreturn]] void lack_hmac() { throw Error(Errc::io, "OpenSSL offers no HMAC with SHA-256"); }

}  // namespace

Md5 md5(std::string_view bytes) {
  // Kinesis uses MD5 to route and to frame, not to protect, so it is wanted under a FIPS policy too.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "MD5", "-fips");
  Md5 digest{};
  auto* out = reinterpret_cast<unsigned char*>(digest.data());
  if (EVP_Digest(bytes.data(), bytes.size(), out, nullptr, algorithm, nullptr) != 1) {
    throw Error(Errc::io, "OpenSSL offers no MD5", "enable its default provider");
  }
  return digest;
}

std::string sha256(std::string_view bytes) {
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<char, sha256_bytes> digest{};
  auto* out = reinterpret_cast<unsigned char*>(digest.data());
  if (EVP_Digest(bytes.data(), bytes.size(), out, nullptr, algorithm, nullptr) != 1)
    throw Error(Errc::io, "OpenSSL offers no SHA-256");
  return to_hex({digest.data(), digest.size()});
}

HmacSha256::HmacSha256(std::string_view key) : context_(nullptr, EVP_MAC_CTX_free) {
  static EVP_MAC* const algorithm = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  std::string digest = "SHA256";
  const std::array parameters{OSSL_PARAM_construct_utf8_string("digest", digest.data(), 0), OSSL_PARAM_construct_end()};
  if (algorithm != nullptr) context_.reset(EVP_MAC_CTX_new(algorithm));
  if (!context_ || EVP_MAC_init(context_.get(), unsigned_bytes(key), key.size(), parameters.data()) != 1) lack_hmac();
}

std::string HmacSha256::of(std::string_view message) {
  std::string mac(sha256_bytes, '\0');
  size_t size = 0;
  if (EVP_MAC_init(context_.get(), nullptr, 0, nullptr) != 1 ||  // Begins again, with the same key.
      EVP_MAC_update(context_.get(), unsigned_bytes(message), message.size()) != 1 ||
      EVP_MAC_final(context_.get(), reinterpret_cast<unsigned char*>(mac.data()), &size, mac.size()) != 1) {
    lack_hmac();
  }
  return mac;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const char byte : bytes) {
    hex += digits[static_cast<unsigned char>(byte) >> 4];
    hex += digits[static_cast<unsigned char>(byte) & 0xf];
  }
  return hex;
}

void append_base64(std::string& out, std::string_view bytes) {
  const size_t start = out.size();
  out.resize_and_overwrite(start + simdutf::base64_length_from_binary(bytes.size()), [&](char* text, size_t) {
    return start + simdutf::binary_to_base64(bytes.data(), bytes.size(), text + start);
  });
}

std::string to_base64(std::string_view bytes) {
  std::string text;
  append_base64(text, bytes);
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(simdutf::maximal_binary_length_from_base64(text.data(), text.size()), '\0');
  const simdutf::result result = simdutf::base64_to_binary(text.data(), text.size(), bytes.data());
  if (result.error != simdutf::SUCCESS) return std::nullopt;
  bytes.resize(result.count);
  return bytes;
}

}  // namespace tailrace
