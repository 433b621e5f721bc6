#pragma once

#include <filesystem>

namespace tailrace {

/// A new file's name is lost in a crash unless its folder has been synced too. Returns false and sets `errno` if that
/// fails.
bool sync_folder_of(const std::filesystem::path& file);

}  // namespace tailrace
