#pragma once

#include <string>

#include "tailrace/admin.hpp"

namespace tailrace::cli {

/// Fills the terminal with a live view until the user leaves it. `monitor` gives each status after the first.
void show_on_screen(std::string application, admin::FleetStatus first, admin::StatusMonitor& monitor);

}  // namespace tailrace::cli
