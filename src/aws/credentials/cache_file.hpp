// The files that hold tokens, and those in which the AWS CLI keeps its sessions. Safe on any thread.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tailrace::aws {

/// The token without the blanks around it. Throws `Errc::no_credentials` if there is none, calling the file `kind`.
std::string read_token_file(const std::string& path, std::string_view kind, std::string_view named_in);

/// The name of the AWS CLI's cache file for this key, in that folder.
std::string sha1_cache_path(const std::string& folder, std::string_view key);

/// Replaces the file in one step, with one that only its owner may read. If the folder is read-only, as in many
/// containers, this process keeps the content in memory: it can hold the only refresh token that still works.
void save_cache_file(const std::string& path, std::string_view content);

/// The file's content, or what could not be saved to it if nobody has changed it since.
std::optional<std::string> read_cache_file(const std::string& path);

}  // namespace tailrace::aws
