#include "base/files.hpp"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <unistd.h>

#include "base/file_descriptor.hpp"
#include "base/text.hpp"

namespace tailrace {

std::expected<std::string, std::error_code> read_text_file(const std::filesystem::path& path, size_t max_bytes) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return std::unexpected(std::error_code(errno, std::generic_category()));
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() <= max_bytes) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(file.number(), block.data(), block.size()));
    if (size < 0) return std::unexpected(std::error_code(errno, std::generic_category()));
    if (size == 0) return std::string(without_byte_order_mark(text));
    text.append(block.data(), static_cast<size_t>(size));
  }
  return std::unexpected(std::make_error_code(std::errc::file_too_large));
}

bool sync_folder_of(const std::filesystem::path& file) {
  const FileDescriptor folder(::open(file.has_parent_path() ? file.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC));
  return folder.is_open() && ::fsync(folder.number()) == 0;
}

}  // namespace tailrace
