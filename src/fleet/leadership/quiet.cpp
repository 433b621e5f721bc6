#include "fleet/leadership/quiet.hpp"

#include <algorithm>
#include <tuple>

namespace tailrace::fleet {

Duration quiet_interval(Duration usual, const Settings& settings) {
  return std::clamp<Duration>(settings.failover_time / 5, usual, 2 * usual);
}

Duration quiet_heartbeat_delay(const Settings& settings) {
  return std::min<Duration>(settings.lock_duration / 3, settings.failover_time / 4);
}

bool differ_only_in_progress(const TableContents& before, const TableContents& after) {
  const auto same_lease = [](const Lease& one, const Lease& other) {
    return one.key == other.key && one.owner == other.owner && one.checkpoint_owner == other.checkpoint_owner &&
           one.tenure == other.tenure && one.started() == other.started() && one.finished() == other.finished() &&
           one.children == other.children && one.orders == other.orders;
  };
  const auto role = [](const WorkerReport& report) { return std::tie(report.id, report.takes_leases, report.native); };
  const auto leader = [](const TableContents& table) { return table.lock ? table.lock->owner : ""; };
  return std::ranges::equal(before.leases, after.leases, same_lease) &&
         std::ranges::equal(before.workers, after.workers, {}, role, role) && leader(before) == leader(after) &&
         before.client_version() == after.client_version() && before.streams == after.streams &&
         before.stamp.stream_starts == after.stamp.stream_starts && before.malformed == after.malformed;
}

bool expects_moves(const FleetView& fleet) {
  return std::ranges::any_of(fleet.leases, [](const LeaseView& lease) { return lease.overdue || lease.in_handoff; });
}

}  // namespace tailrace::fleet
