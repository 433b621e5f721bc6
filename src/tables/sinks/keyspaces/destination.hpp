// The Keyspaces sink and its reader. Each record becomes a row of the table's live schema (record_row.hpp), and is
// written with a timestamp that keeps the row's order.
#pragma once

#include "tables/sinks/pipeline.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::sinks {

std::unique_ptr<Pipeline> keyspaces_pipeline(Runtime& runtime, const KeyspacesSinkOptions& options);

}  // namespace tailrace::sinks
