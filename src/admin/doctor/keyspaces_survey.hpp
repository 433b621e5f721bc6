#pragma once

#include "admin/doctor/survey.hpp"
#include "base/runtime/event_loop.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::doctor {

/// Signs in, and reads the schema and one row. `region` counts unless the host's name has one.
Task<KeyspacesSurvey> survey_keyspaces(EventLoop& loop, KeyspacesTable table, std::string region);

}  // namespace tailrace::doctor
