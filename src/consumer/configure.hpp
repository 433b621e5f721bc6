#pragma once

#include "consumer/worker.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::consumer {

/// Checks the options, and completes them from the environment.
WorkerConfig configure(const ConsumerOptions& options);

/// False for a file whose dead letters stay on this machine, which then needs no region and no credentials.
bool needs_aws(const std::string& stream, const Settings& settings);

/// Throws `Errc::invalid_argument` for a setting that cannot go with a list of streams.
void check_settings_for_many_streams(const Settings& settings);

}  // namespace tailrace::consumer
