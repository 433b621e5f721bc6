// The files in which the AWS CLI keeps sessions and tokens. Safe on any thread.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tailrace::aws {

/// Replaces the file in one step, with one that only its owner may read. If the folder is read-only, as in many
/// containers, this process keeps the content in memory: it can hold the only refresh token that still works.
void save_cache_file(const std::string& path, std::string_view content);

/// Gives what could not be saved, unless somebody has changed the file since.
std::optional<std::string> read_cache_file(const std::string& path);

}  // namespace tailrace::aws
