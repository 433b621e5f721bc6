#pragma once

#include "fleet/context.hpp"

namespace tailrace::fleet {

/// Tells a running worker's Pacer about the tables' capacity and about throttling, and logs each change of pace.
class CapacityWatch {
 public:
  explicit CapacityWatch(const Context& context) : context_(context) {}

  Task<> run(bool has_assigning_leader);

 private:
  Instant census_due(Instant began) const;
  uint64_t count_throttled_reads() const;
  void log_read_pace();
  void log_write_shortage();
  std::string explain_slowness() const;

  const Context& context_;
  Instant census_tried_at_ = Instant::min();
  double logged_stretch_ = 1;
  double logged_index_stretch_ = 1;
  bool logged_write_shortage_ = false;
};

/// Sleeps until one of the pace's intervals has passed since `started`. It follows a change of pace meanwhile.
Task<> sleep_for_pace(const Context& context, Instant started, Duration Pace::* interval);

}  // namespace tailrace::fleet
