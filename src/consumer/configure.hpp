#pragma once

#include "consumer/worker.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::consumer {

/// Checks the options, and completes them from the environment.
WorkerConfig configure(const ConsumerOptions& options);

}  // namespace tailrace::consumer
