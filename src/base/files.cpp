#include "base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace tailrace {

bool sync_folder_of(const std::filesystem::path& file) {
  const int folder = ::open(file.has_parent_path() ? file.parent_path().c_str() : ".", O_RDONLY | O_CLOEXEC);
  if (folder < 0) return false;
  const bool synced = ::fsync(folder) == 0;
  ::close(folder);
  return synced;
}

}  // namespace tailrace
