#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct evp_mac_ctx_st;

namespace tailrace {

using Md5 = std::array<char, 16>;
Md5 md5(std::string_view bytes);
/// In lower-case hexadecimal.
std::string sha256(std::string_view bytes);

/// HMAC with SHA-256. Setting up the key costs more than a short message does, so it is kept.
class HmacSha256 {
 public:
  explicit HmacSha256(std::string_view key);

  /// The 32 bytes themselves.
  std::string of(std::string_view message);

 private:
  std::unique_ptr<evp_mac_ctx_st, void (*)(evp_mac_ctx_st*)> context_;
};

std::string to_hex(std::string_view bytes);
void append_base64(std::string& out, std::string_view bytes);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

}  // namespace tailrace
