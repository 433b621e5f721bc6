#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tailrace/requirements.hpp"

namespace tailrace {

/// One series that a sink or an application adds to a Snapshot. Those of one name must agree in help and kind, and
/// differ in their labels.
struct Metric {
  enum class Kind { gauge, counter };

  /// As Prometheus wants it: letters, digits and `_`, with the unit last, and then `_total` for a counter.
  std::string name;
  std::string help{};
  Kind kind = Kind::gauge;
  /// A value can be any bytes, such as a hot key.
  std::map<std::string, std::string> labels{};
  double value = 0;
};

/// In Prometheus's text format 0.0.4.
std::string to_prometheus(std::span<const Metric> metrics);

/// Called once a second on the thread that keeps the leases, so it must be quick.
using MetricSource = std::function<std::vector<Metric>()>;

}  // namespace tailrace
