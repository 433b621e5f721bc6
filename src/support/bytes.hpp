#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace tailrace {

using Md5 = std::array<char, 16>;
Md5 md5(std::string_view bytes);
/// In lower-case hexadecimal.
std::string sha256(std::string_view bytes);

std::string to_hex(std::string_view bytes);
void append_base64(std::string& out, std::string_view bytes);
std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

}  // namespace tailrace
