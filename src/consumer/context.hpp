#pragma once

#include <optional>

#include "aws/cloudwatch/metrics.hpp"
#include "consumer/monitoring/published_snapshot.hpp"
#include "fleet/store/tables.hpp"
#include "fleet/streams.hpp"
#include "tailrace/record_filter.hpp"

namespace tailrace::consumer {

class DeadLetterOutlet;

/// The services that every part of one worker uses. It holds no state of its own.
struct Context {
  Runtime& runtime;
  const Logger& log;
  const Settings& settings;
  fleet::Streams& streams;
  cloudwatch::Metrics& metrics;
  std::shared_ptr<MemoryBudget> memory;
  Counters& counters;
  DeadLetterOutlet& dead_letters;
  const RecordFilter& filter;
  /// Nothing without an application.
  const std::optional<fleet::Tables>& tables;
};

}  // namespace tailrace::consumer
