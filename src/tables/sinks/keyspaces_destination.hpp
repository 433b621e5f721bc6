#pragma once

#include "tables/sinks/pipeline.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::sinks {

std::unique_ptr<Pipeline> keyspaces_pipeline(Runtime& runtime, const KeyspacesSinkOptions& options);

}  // namespace tailrace::sinks
