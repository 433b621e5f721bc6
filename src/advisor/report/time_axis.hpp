#pragma once

#include <string>
#include <vector>

#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

struct TimeAxis {
  struct Tick {
    double position = 0;  ///< From 0 at the start to 1 at the end.
    std::string label;
  };

  /// Up to eight, at round times. Their labels have only what differs between them.
  std::vector<Tick> ticks;
  /// The start and the end in full.
  std::string caption;
};

TimeAxis time_axis(Time start, Time end);

}  // namespace tailrace::keys
