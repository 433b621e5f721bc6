#pragma once

#include "consumer/worker.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::consumer {

/// Checks the options, and completes them from the environment.
WorkerConfig configure(const ConsumerOptions& options);

/// Throws `Errc::invalid_argument` for a setting that cannot go with a list of streams.
void check_settings_for_many_streams(const Settings& settings);

}  // namespace tailrace::consumer
