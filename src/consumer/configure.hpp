#pragma once

#include "base/runtime/event_loop.hpp"
#include "consumer/worker.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::consumer {

/// For a worker in the real world. `options.settings` are applied over `settings`.
WorkerConfig configure(const ConsumerOptions& options, Settings settings = {});

EventLoopOptions loop_options_for(const WorkerConfig& config);

}  // namespace tailrace::consumer
