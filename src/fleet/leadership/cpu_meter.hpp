#pragma once

#include <optional>

#include "base/runtime/runtime.hpp"

namespace tailrace::fleet {

/// Two counters of CPU time, in one unit.
struct CpuReading {
  double used = 0;
  double available = 0;
};

/// Measures how much of the CPU available to this worker is in use: by the ECS task, by a cgroup with a quota, or else
/// by the whole machine. It never asks EC2's metadata service.
class CpuMeter {
 public:
  explicit CpuMeter(Runtime& runtime) : runtime_(runtime) {}

  /// The percentage since the previous call, if that can be told.
  Task<std::optional<double>> sample();

 private:
  Runtime& runtime_;
  std::optional<CpuReading> previous_;
};

}  // namespace tailrace::fleet
