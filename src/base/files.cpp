#include "base/files.hpp"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file_descriptor.hpp"
#include "base/text.hpp"
#include "tailrace/private_file.hpp"

namespace tailrace {
namespace {

constexpr mode_t owner_only = S_IRUSR | S_IWUSR;

std::error_code last_system_error() { return {errno, std::generic_category()}; }

std::error_code write_privately(int descriptor, std::string_view text) {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) return last_system_error();
  // The path can also be a device or a pipe, such as /dev/stdout.
  const bool is_regular = S_ISREG(status.st_mode);
  // This is for a file that was there already. It fails on a file system that has no modes, which is no reason to stop.
  if (is_regular) ::fchmod(descriptor, owner_only);
  while (!text.empty()) {
    const ssize_t count = ::write(descriptor, text.data(), text.size());
    if (count < 0 && errno != EINTR) return last_system_error();
    if (count > 0) text.remove_prefix(static_cast<size_t>(count));
  }
  return is_regular && ::fsync(descriptor) != 0 ? last_system_error() : std::error_code();
}

}  // namespace

std::expected<std::string, std::error_code> read_text_file(const std::filesystem::path& path, size_t max_bytes) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return std::unexpected(last_system_error());
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() <= max_bytes) {
    const ssize_t size = TEMP_FAILURE_RETRY(::read(file.number(), block.data(), block.size()));
    if (size < 0) return std::unexpected(last_system_error());
    if (size == 0) return std::string(without_byte_order_mark(text));
    text.append(block.data(), static_cast<size_t>(size));
  }
  return std::unexpected(std::make_error_code(std::errc::file_too_large));
}

bool sync_folder_of(const std::filesystem::path& file) {
  const FileDescriptor folder(::open(file.has_parent_path() ? file.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC));
  return folder.is_open() && ::fsync(folder.number()) == 0;
}

std::error_code write_private_file(const std::string& path, std::string_view text, IfPresent if_present) {
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (if_present == IfPresent::fail ? O_EXCL : O_TRUNC);
  const int descriptor = ::open(path.c_str(), flags, owner_only);
  if (descriptor < 0) return last_system_error();
  std::error_code failure = write_privately(descriptor, text);
  if (::close(descriptor) != 0 && !failure) failure = last_system_error();
  if (failure && if_present == IfPresent::fail) ::unlink(path.c_str());
  if (!failure) sync_folder_of(path);
  return failure;
}

}  // namespace tailrace
