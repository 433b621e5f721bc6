#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>

#include <fmt/format.h>

#include "tailrace/error.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {

inline bool is_standard_input(const std::string& path) { return path.empty() || path == "-"; }

/// The error for a file that the user named and that cannot be read. `number` is an errno value.
inline Error unreadable_input(const std::string& path, int number) {
  return {Errc::invalid_argument,
          fmt::format("cannot read '{}': {}", printable(path), std::generic_category().message(number))};
}

/// Opens a file that the user named, as bytes. A directory is refused, since it would open and read as empty.
inline std::ifstream open_input(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw unreadable_input(path, errno);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) throw unreadable_input(path, EISDIR);
  return file;
}

}  // namespace tailrace::cli
