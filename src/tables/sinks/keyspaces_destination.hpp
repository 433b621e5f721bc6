#pragma once

#include "tables/sinks/pipeline.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace {
class EventLoop;
}

namespace tailrace::sinks {

std::unique_ptr<Pipeline> keyspaces_pipeline(EventLoop& loop, const KeyspacesSinkOptions& options);

}  // namespace tailrace::sinks
