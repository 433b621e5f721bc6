#pragma once

#include "fleet/capacity_watch.hpp"
#include "fleet/leases/lease_holder.hpp"

namespace tailrace::fleet {

/// KCL 3's lease discovery: finds the leases that the leader has assigned to this worker, and offers them to the
/// holder. It queries the owner index, and scans the table while that is missing. Either answer may be stale, which
/// does no harm, since the holder reads each lease again.
class LeaseFinder {
 public:
  LeaseFinder(const Context& context, LeaseHolder& holder) : context_(context), holder_(holder) {}

  Task<> run() { return race(context_.runtime, keep_looking(), capacity_watch_.run(/*has_assigning_leader=*/true)); }
  /// The leader of a quiet fleet says so in its lock before it assigns anything, so there is little need to look.
  void set_quiet(bool quiet);

 private:
  Task<> keep_looking();
  Task<> look_for_leases();
  Task<> check_index();

  const Context& context_;
  LeaseHolder& holder_;
  CapacityWatch capacity_watch_{context_};
  bool quiet_ = false;
  Signal quiet_changed_{context_.runtime};
  bool use_index_ = false;
  bool index_seen_ = false;
  /// The service's code for the refusal that was logged last.
  std::optional<std::string> index_refusal_;
  Instant check_index_at_{};
};

}  // namespace tailrace::fleet
