#include "cli/backup_file.hpp"

#include <cstdio>
#include <filesystem>

#include <fmt/format.h>
#include <unistd.h>

#include "tailrace/error.hpp"

namespace tailrace::cli {

std::string save_backup(const std::string& path, std::string_view text) {
  const auto failure = [&path] {
    return Error(Errc::io,
                 fmt::format("cannot save the backup '{}', so nothing was changed: {}", path,
                             std::generic_category().message(errno)),
                 "choose another place with --backup");
  };
  std::filesystem::path name = path;
  const std::string stem = name.stem().string();
  const std::string extension = name.extension().string();
  std::FILE* file = nullptr;
  for (int number = 2; (file = std::fopen(name.c_str(), "wxe")) == nullptr; ++number) {
    if (errno != EEXIST) throw failure();
    name.replace_filename(fmt::format("{}-{}{}", stem, number, extension));
  }
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size() && std::fflush(file) == 0 &&
                       ::fsync(::fileno(file)) == 0;
  if (std::fclose(file) == 0 && written) return name.string();
  const Error error = failure();
  std::remove(name.c_str());
  throw Error(error);
}

}  // namespace tailrace::cli
