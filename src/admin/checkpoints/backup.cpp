#include "admin/checkpoints/backup.hpp"

#include <filesystem>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "tailrace/error.hpp"
#include "tailrace/private_file.hpp"

namespace tailrace::admin {

std::string dated_name(std::string_view table, std::string_view what, WallTime time, std::string_view extension) {
  return fmt::format("{}-{}-{:%Y%m%dT%H%M%S}Z.{}", table, what, std::chrono::floor<std::chrono::seconds>(time),
                     extension);
}

std::string save_backup_file(const std::string& place, const std::string& name, std::string_view text) {
  std::filesystem::path wanted = place;
  if (std::error_code unreadable; wanted.empty() || std::filesystem::is_directory(wanted, unreadable)) wanted /= name;
  std::filesystem::path path = wanted;
  for (int number = 2;; ++number) {
    const std::error_code failure = write_private_file(path, text, IfPresent::fail);
    if (!failure) return path.string();
    if (failure != std::errc::file_exists) {
      throw Error(
          Errc::io,
          fmt::format("cannot save the backup '{}', so nothing was changed: {}", wanted.string(), failure.message()),
          "choose another place with --backup");
    }
    path.replace_filename(fmt::format("{}-{}{}", wanted.stem().string(), number, wanted.extension().string()));
  }
}

}  // namespace tailrace::admin
