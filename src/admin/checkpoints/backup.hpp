#pragma once

#include <string>
#include <string_view>

#include "base/time.hpp"

namespace tailrace::admin {

/// Such as `billing-skipped-20260301T120000Z.jsonl`.
std::string dated_name(std::string_view table, std::string_view what, WallTime time, std::string_view extension);

/// `place` is a file, or a folder for `name`, and by default the current folder. It never overwrites: if the name is
/// taken, a number is added. Returns the path that it wrote. Throws `Errc::io`.
std::string save_backup_file(const std::string& place, const std::string& name, std::string_view text);

}  // namespace tailrace::admin
