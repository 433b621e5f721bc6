#pragma once

#include "admin/doctor/inventory.hpp"
#include "base/runtime/event_loop.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::doctor {

/// Signs in, and reads the schema and one row. `region` counts unless the host's name has one.
Task<KeyspacesEntry> read_keyspaces_table(EventLoop& loop, KeyspacesTable table, std::string region);

}  // namespace tailrace::doctor
