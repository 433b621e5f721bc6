#pragma once

#include <string>
#include <string_view>
#include <system_error>

#include "tailrace/requirements.hpp"

namespace tailrace {

enum class IfPresent { fail, overwrite };

/// Saves a report or an export that holds users' data, in a file that only its owner can read. When it returns no
/// error, the file and its name are on the disk. With `IfPresent::fail`, a failure leaves no new file behind.
std::error_code write_private_file(const std::string& path, std::string_view text, IfPresent if_present);

}  // namespace tailrace
