#pragma once

#include "consumer/multilang/config.hpp"

namespace tailrace::multilang {

/// Completes the file from the environment. `flags` outrank the file.
consumer::WorkerConfig worker_config(const Config& config, const AwsOptions& flags, const SystemProperties& system);

/// The effective settings as a properties file, with secrets hidden.
std::string describe(const Config& config, const consumer::WorkerConfig& worker);

}  // namespace tailrace::multilang
