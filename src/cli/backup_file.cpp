#include "cli/backup_file.hpp"

#include <filesystem>

#include <fmt/format.h>

#include "tailrace/error.hpp"
#include "tailrace/private_file.hpp"

namespace tailrace::cli {

std::string save_backup(const std::string& path, std::string_view text) {
  std::filesystem::path name = path;
  const std::string stem = name.stem().string();
  const std::string extension = name.extension().string();
  for (int number = 2;; ++number) {
    const std::error_code failure = write_private_file(name, text, IfPresent::fail);
    if (!failure) return name.string();
    if (failure != std::errc::file_exists) {
      throw Error(Errc::io,
                  fmt::format("cannot save the backup '{}', so nothing was changed: {}", path, failure.message()),
                  "choose another place with --backup");
    }
    name.replace_filename(fmt::format("{}-{}{}", stem, number, extension));
  }
}

}  // namespace tailrace::cli
