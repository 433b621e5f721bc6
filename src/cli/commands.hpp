#pragma once

#include "cli/command.hpp"

namespace tailrace::cli {

/// Adds every command, in the order that the help shows them.
void declare_commands(Command& program);

}  // namespace tailrace::cli
