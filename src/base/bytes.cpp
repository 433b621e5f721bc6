#include "base/bytes.hpp"

#include <openssl/evp.h>
#include <simdutf.h>

#include "tailrace/error.hpp"

namespace tailrace {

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
  std::string digest(32, '\0');
  auto* out = reinterpret_cast<unsigned char*>(digest.data());
  if (EVP_Digest(bytes.data(), bytes.size(), out, nullptr, EVP_sha256(), nullptr) != 1)
    throw Error(Errc::io, "OpenSSL offers no SHA-256");
  return to_hex(digest);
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
