#pragma once

#include <string>
#include <string_view>

namespace tailrace::cli {

/// Writes a new file that only its owner can read, and returns its path. It never overwrites: if `path` is taken, a
/// number is added to it.
std::string save_backup(const std::string& path, std::string_view text);

}  // namespace tailrace::cli
