#pragma once

#include <string>
#include <string_view>

namespace tailrace::simulation {

/// Carries out the lines of a scenario that begin with `>`, and returns the scenario with what happened written under
/// each. Comments and blank lines are kept, and all else is replaced. tests/simulation/README.md lists the commands.
std::string play_scenario(std::string_view scenario);

}  // namespace tailrace::simulation
