#pragma once

#include <cstdint>
#include <string>

#include "simulation/fleet/operator.hpp"

namespace tailrace::simulation {

struct Verdict {
  /// The guarantee that did not hold and when, or empty.
  std::string failure;
  uint64_t fingerprint = 0;
  Duration simulated{};
  size_t faults = 0;
  size_t records = 0;
  size_t duplicates = 0;
  Operator::Counts orders{};
};

/// Builds a fleet, its traffic and its faults from the seed, runs it, and then lets it settle. `narrate` is given
/// every event and log line, with the time in front of its subject. Every third seed has poison records and an
/// operator.
Verdict run_seed(uint64_t seed, Duration time_under_faults, const Trace& narrate = {});

}  // namespace tailrace::simulation
