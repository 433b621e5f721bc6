#include "cli/commands.hpp"

namespace tailrace::cli {

void declare_commands([[maybe_unused]] Command& program) {}

}  // namespace tailrace::cli
