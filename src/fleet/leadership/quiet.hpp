// A fleet is quiet while its leader has nothing to do. Its workers then read the table less often, which saves most of
// what they cost beyond their renewals.
//
// The leader decides, and says so in the lock. So a fleet that Java or release 0.1.0 leads is never quiet. Being quiet
// can only delay a move: none is made on what a quiet leader has read, and no lease expires any sooner.
#pragma once

#include "base/settings/settings.hpp"
#include "fleet/leadership/assignment.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::fleet {

/// How long nothing must have happened. The next step of a deploy or a reshard usually comes sooner.
inline Duration time_until_quiet(const Settings& settings) { return 2 * settings.failover_time; }

/// What an interval between reads becomes. A dead worker shows after half the failover time, and the others must have
/// heard of that before its leases expire.
Duration quiet_interval(Duration usual, const Settings& settings);

/// How much later each heartbeat comes. The lock lasts that much longer, so it outlasts the same outage.
Duration quiet_heartbeat_delay(const Settings& settings);

/// Whether two scans differ only in what changes all the time: counters, positions, throughput, and times of reports.
bool differ_only_in_progress(const TableContents& before, const TableContents& after);

/// Whether a lease is changing hands, or soon may be.
bool expects_moves(const FleetView& fleet);

}  // namespace tailrace::fleet
