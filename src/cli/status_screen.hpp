#pragma once

#include <functional>

#include "admin/status/fleet_status.hpp"
#include "base/runtime/runtime.hpp"

namespace tailrace::cli {

/// Fills the terminal with a live view until the user leaves it. `next` gives each later status in its turn.
Task<> show_on_screen(Runtime& runtime, std::string application, inspection::FleetStatus first,
                      std::function<Task<inspection::FleetStatus>()> next);

}  // namespace tailrace::cli
