#pragma once

#include "aws/cloudwatch/metrics.hpp"
#include "consumer/monitoring/published_snapshot.hpp"
#include "fleet/streams.hpp"

namespace tailrace::consumer {

/// The services that every part of one worker uses. It holds no state of its own.
struct Context {
  Runtime& runtime;
  const Logger& log;
  const Settings& settings;
  fleet::Streams& streams;
  cloudwatch::Metrics& metrics;
  std::shared_ptr<MemoryBudget> memory;
  Counters& counters;
};

}  // namespace tailrace::consumer
