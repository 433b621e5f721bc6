#pragma once

#include <optional>
#include <string>

#include "base/runtime/runtime.hpp"

namespace tailrace::fleet {

/// Measures how much of the CPU available to this worker is in use: by the ECS task, by a cgroup with a quota, or else
/// by the whole machine. It never asks EC2's metadata service.
class CpuMeter {
 public:
  explicit CpuMeter(Runtime& runtime) : runtime_(runtime) {}

  /// The percentage since the previous call, if that can be told.
  Task<std::optional<double>> sample();

 private:
  /// Two counters in one unit.
  struct Reading {
    double used = 0;
    double available = 0;
  };

  Task<std::optional<Reading>> read_ecs(std::string url);
  std::optional<Reading> read_cgroup_v2();
  std::optional<Reading> read_cgroup_v1();
  std::optional<Reading> read_machine();
  /// The number that is the `index`th word of a file.
  std::optional<double> number_in(const std::string& path, size_t index);

  Runtime& runtime_;
  std::optional<Reading> previous_;
};

}  // namespace tailrace::fleet
