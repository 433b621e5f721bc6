#include "aws/credentials/cache_file.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <unistd.h>

#include "aws/config_file.hpp"
#include "base/bytes.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

struct UnsavedChange {
  std::optional<std::string> on_disk;
  std::string wanted;
};

constinit std::mutex unsaved_changes_mutex;

/// By path. Never destroyed, since a source can still be running on its thread while the process exits.
std::map<std::string, UnsavedChange>& unsaved_changes() {
  static auto& changes = *new std::map<std::string, UnsavedChange>();
  return changes;
}

}  // namespace

std::string read_token_file(const std::string& path, std::string_view kind, std::string_view named_in) {
  const std::optional<std::string> content = read_settings_file(path);
  if (content && !trim(*content).empty()) return std::string(trim(*content));
  throw Error(Errc::no_credentials, fmt::format("{} '{}' {}", kind, path, content ? "is empty" : "is not a file"),
              fmt::format("check {}, and what writes the file", named_in));
}

std::string sha1_cache_path(const std::string& folder, std::string_view key) {
  std::array<unsigned char, 20> digest{};
  if (EVP_Digest(std::to_address(key.begin()), key.size(), digest.data(), nullptr, EVP_sha1(), nullptr) != 1)
    throw Error(Errc::io, "OpenSSL offers no SHA-1, which names the AWS CLI's cache files");
  return fmt::format("{}/{}.json", expand_path(folder), to_hex(std::string(digest.begin(), digest.end())));
}

void save_cache_file(const std::string& path, std::string_view content) {
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  std::string temporary = path + ".XXXXXX";
  if (const int file = mkostemp(temporary.data(), O_CLOEXEC); file >= 0) {
    const bool written = write(file, content.data(), content.size()) == std::ssize(content) && fsync(file) == 0;
    if (close(file) == 0 && written && rename(temporary.c_str(), path.c_str()) == 0) return;
    unlink(temporary.c_str());
  }
  const std::scoped_lock lock(unsaved_changes_mutex);
  unsaved_changes()[path] = {read_settings_file(path), std::string(content)};
}

std::optional<std::string> read_cache_file(const std::string& path) {
  std::optional<std::string> on_disk = read_settings_file(path);
  const std::scoped_lock lock(unsaved_changes_mutex);
  const auto change = unsaved_changes().find(path);
  if (change != unsaved_changes().end() && change->second.on_disk == on_disk) return change->second.wanted;
  return on_disk;
}

}  // namespace tailrace::aws
