#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"

namespace tailrace::aws {

/// Whether this process has a controlling terminal, whatever its standard streams are.
bool has_terminal();

/// Shows the prompt on the controlling terminal and reads a line there, so stdin and stdout stay free for records.
/// Null if there is no terminal that we may read lines from, and empty if no line came in time.
std::optional<std::string> ask_on_terminal(std::string_view prompt, Duration timeout);

}  // namespace tailrace::aws
