#pragma once

#include "fleet/context.hpp"

namespace tailrace::fleet {

/// Keeps a running worker's pace fitted to its tables, and says in the log when and why that changes.
class CapacityWatch {
 public:
  explicit CapacityWatch(const Context& context) : context_(context) {}

  Task<> run(bool has_assigning_leader);

 private:
  Task<> describe();
  Instant census_due(Instant began) const;
  Task<> take_census();
  uint64_t count_throttled_reads() const;
  void tell_of_reads();
  void tell_of_writes();
  std::string explain_slowness() const;

  const Context& context_;
  Instant census_tried_at_ = Instant::min();
  double told_stretch_ = 1;
  double told_index_stretch_ = 1;
  bool told_of_writes_ = false;
};

/// Sleeps until one of the pace's intervals has passed since `started`. It follows a change of pace meanwhile.
Task<> sleep_for_pace(const Context& context, Instant started, Duration Pace::* interval);

}  // namespace tailrace::fleet
