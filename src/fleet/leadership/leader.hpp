// This folder has KCL 3's way of sharing leases: one worker holds a lock, and assigns the leases to all.
//
// `Election` wins and keeps the lock, and `Leader` runs for as long as it is held. In each cycle it scans the table,
// `FleetObserver` compares the scan with earlier ones, `plan_moves` decides, and `Leader` writes the moves. Every
// worker runs a `WorkerMetricsReporter`, which is how a leader of either kind knows of it.
#pragma once

#include "fleet/leadership/election.hpp"
#include "fleet/leases/lease_holder.hpp"

namespace tailrace::fleet {

/// Leads for one term, and returns only if the table has been unreadable for so long that another worker should try.
/// `expired` is what `Election::win` returned. `holder` is told of each lease that the leader gives to itself.
Task<> lead_fleet(const Context& context, Election& election, std::optional<LockSighting> expired, LeaseHolder& holder);

}  // namespace tailrace::fleet
