#include "aws/credentials/cache_file.hpp"

#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include <fcntl.h>
#include <unistd.h>

#include "aws/profile.hpp"

namespace tailrace::aws {
namespace {

struct UnsavedFiles {
  struct Change {
    std::optional<std::string> on_disk;
    std::string wanted;
  };

  std::mutex mutex;
  std::map<std::string, Change> by_path;
};

/// Never destroyed, since a source can still be running on its thread while the process exits.
UnsavedFiles& unsaved_files() {
  static auto* const files = new UnsavedFiles;
  return *files;
}

bool replace_file(const std::string& path, std::string_view content) {
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  std::string temporary = path + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return false;
  const bool written = write(file, content.data(), content.size()) == std::ssize(content) && fsync(file) == 0;
  if (close(file) == 0 && written && rename(temporary.c_str(), path.c_str()) == 0) return true;
  unlink(temporary.c_str());
  return false;
}

}  // namespace

void save_cache_file(const std::string& path, std::string_view content) {
  if (replace_file(path, content)) return;
  UnsavedFiles& unsaved = unsaved_files();
  const std::scoped_lock lock(unsaved.mutex);
  unsaved.by_path[path] = {read_settings_file(path), std::string(content)};
}

std::optional<std::string> read_cache_file(const std::string& path) {
  std::optional<std::string> on_disk = read_settings_file(path);
  UnsavedFiles& unsaved = unsaved_files();
  const std::scoped_lock lock(unsaved.mutex);
  const auto change = unsaved.by_path.find(path);
  if (change != unsaved.by_path.end() && change->second.on_disk == on_disk) return change->second.wanted;
  return on_disk;
}

}  // namespace tailrace::aws
