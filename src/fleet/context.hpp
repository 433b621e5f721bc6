#pragma once

#include <string>

#include "aws/cloudwatch/metrics.hpp"
#include "base/logger.hpp"
#include "base/settings/settings.hpp"
#include "fleet/store/tables.hpp"
#include "fleet/streams.hpp"

namespace tailrace::fleet {

/// What every procedure of one worker shares.
struct Context {
  Runtime& runtime;
  const Logger& log;
  const Settings& settings;
  const std::string& worker_id;
  Streams& streams;
  Tables& tables;
  cloudwatch::Metrics& metrics;

  WallTime service_time() const { return streams.service_time(); }
  /// For the metrics that KCL publishes for each worker.
  cloudwatch::Scope worker_scope(std::string operation) const {
    return {metrics, std::move(operation), {{"WorkerIdentifier", worker_id}}};
  }
};

}  // namespace tailrace::fleet
