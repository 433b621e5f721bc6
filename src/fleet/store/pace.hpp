// How often a fleet can afford to read tables whose throughput is limited. Every worker works this out for itself, from
// the same facts, so together they stay within their share without having to agree on anything.
#pragma once

#include <string>

#include "base/settings/settings.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::fleet {

/// A figure for each of an application's tables. A table that does not exist has 0.
struct PerTable {
  double leases = 0;
  double coordinator = 0;
  double metrics = 0;

  bool operator==(const PerTable&) const = default;
};

/// Units a second. 0 means no limit.
struct Capacity {
  PerTable reads{};
  double lease_writes = 0;
  double index_reads = 0;
  bool index_active = false;

  bool limits_anything() const { return reads != PerTable{} || lease_writes > 0 || index_reads > 0; }
};

/// What a scan shows: how many workers read the tables, and what reading them costs.
struct Census {
  /// The read units of one strongly consistent scan.
  PerTable scan_units{};
  size_t our_workers = 0;
  size_t java_workers = 0;
  size_t leases = 0;
  /// Leases whose holders are polling the parent shards' leases until those end.
  size_t waiting = 0;
  ClientVersion version = ClientVersion::final;
  bool single_table = true;
};

/// `me` counts as one of our workers, unless it is empty. It leaves `scan_units` and `single_table` to the caller.
Census count_fleet(const TableContents& table, const std::string& me, WallTime now, const Settings& settings);

/// The time between reads of each kind.
struct Pace {
  /// The leader's scans, or each worker's while the fleet works as KCL 2.x does.
  Duration scans{};
  /// Reads of one item: the leader lock, or the lease of a parent shard.
  Duration item_reads{};
  /// A worker's search for the leases that it has been assigned.
  Duration discovery{};
  /// Reads of the two migrations' states.
  Duration states{};
  /// The scans of a worker that is not the leader, which only keep its Census up to date.
  Duration census{};

  /// How many times longer than usual those are. The index has its own capacity, and so its own factor.
  double stretch = 1;
  double index_stretch = 1;

  /// The table that has the least capacity to spare.
  double PerTable::* tightest = &PerTable::leases;
  /// The read units that it, and the index, would need for the usual pace.
  double units_needed = 0;
  double index_units_needed = 0;
  double write_units_needed = 0;
  /// At most how much longer it takes to replace a dead worker.
  Duration failover_delay{};

  bool slowed() const { return stretch > 1 || index_stretch > 1; }
};

/// `caution` divides the fleet's share of the capacity. It is above 1 after reads were throttled despite the plan.
Pace plan_pace(const Capacity& capacity, const Census& census, const Settings& settings, double caution = 1);

/// How long someone who only watches, such as `status`, waits after a read of that cost. Zero without a limit.
Duration watcher_pause(const PerTable& units, const Capacity& capacity, const Census& census, const Settings& settings);

}  // namespace tailrace::fleet
