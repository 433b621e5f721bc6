#pragma once

#include <string>
#include <string_view>
#include <system_error>

namespace tailrace::cli {

enum class IfPresent { fail, overwrite };

/// Writes a file that only its owner can read, through to the disk.
std::error_code write_private_file(const std::string& path, std::string_view text, IfPresent if_present);

}  // namespace tailrace::cli
