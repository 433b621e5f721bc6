#pragma once

#include <cstddef>
#include <expected>
#include <filesystem>
#include <string>
#include <system_error>

namespace tailrace {

/// Reads a whole file or pipe, and drops the UTF-8 byte-order mark that some editors begin it with, so that no parser
/// has to. Fails with `std::errc::file_too_large` if it has more than `max_bytes`. The caller words the error.
std::expected<std::string, std::error_code> read_text_file(const std::filesystem::path& path, size_t max_bytes);

/// A new file's name is lost in a crash unless its folder has been synced too. Returns false and sets `errno` if that
/// fails, as a system call does.
bool sync_folder_of(const std::filesystem::path& file);

}  // namespace tailrace
