// How often a fleet can afford to read tables whose throughput is limited. Every worker works this out for itself, from
// the same facts, so together they stay within their share without having to agree on anything.
#pragma once

#include <optional>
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

/// What one process has learnt of its tables' capacity and of their readers, and the pace that follows from that.
class Pacer {
 public:
  explicit Pacer(Settings settings) : settings_(std::move(settings)) { plan(); }

  const Pace& pace() const { return pace_; }
  const Census& census() const { return census_; }
  /// Has no limits until the tables have been described.
  const Capacity& capacity() const { return capacity_; }
  Instant described_at() const { return described_at_; }
  Instant scanned_at() const { return scanned_at_; }

  /// From now on this process is a running worker. It counts itself, and its word on whether the fleet has an assigning
  /// leader outranks what a scan shows.
  void join(std::string worker_id, bool has_assigning_leader);
  bool joined() const { return !worker_id_.empty(); }

  void note_capacity(const Capacity& capacity, Instant now);
  /// A census costs time, and is of no use for tables that are known to have no limits.
  bool wants_census() const { return described_at_ == Instant::min() || capacity_.limits_anything(); }
  void note_scan(const TableContents& table, const PerTable& units, bool single_table, Instant now, WallTime wall_time);
  /// Takes whether reads were throttled since the last call. That reveals readers that no scan shows.
  void note_throttling(bool throttled, Instant now);
  bool cautious() const { return caution_ > 1; }

  /// How long to wait after a read of that cost outside the fleet's schedule, as `status` makes. Zero without a limit.
  /// Running workers share what one such watcher may use.
  Duration pause_after(const PerTable& units) const;

 private:
  void plan();

  Settings settings_;
  std::string worker_id_;
  std::optional<bool> has_assigning_leader_;
  Capacity capacity_;
  Census census_;
  Pace pace_;
  double caution_ = 1;
  Instant caution_changed_at_ = Instant::min();
  Instant described_at_ = Instant::min();
  Instant scanned_at_ = Instant::min();
};

}  // namespace tailrace::fleet
