// This folder has KCL 3's way of sharing leases: one worker holds a lock, and assigns the leases to all.
//
// `Election` wins and keeps the lock, and `Leader` runs for as long as it is held. In each cycle it scans the table,
// `FleetObserver` compares the scan with earlier ones, `plan_moves` decides, and `Leader` writes the moves. Every
// worker runs a `WorkerMetricsReporter`, which is how a leader of either kind knows of it.
#pragma once

#include <memory>

#include "fleet/leadership/election.hpp"
#include "fleet/leadership/fleet_observer.hpp"
#include "fleet/leases/lease_holder.hpp"
#include "fleet/lineage/stream_sync.hpp"
#include "fleet/migration/table_migrator.hpp"

namespace tailrace::fleet {

/// One term as leader.
///
/// The lock can be lost during any `co_await`, and a write that was sent before can land under the next leader. So each
/// move checks the lock just before it is sent, and is conditional on the lease's owners being as they were scanned.
class Leader {
 public:
  /// `holder` is told of each lease that the leader gives to itself.
  Leader(const Context& context, const Election& election, std::string failed_leader, LeaseHolder& holder);

  /// Returns if the table has been unreadable for so long that another worker should try.
  Task<> lead();

 private:
  Task<> assign_leases();
  Task<> cycle();
  Task<> apply(Move move);
  void publish(const FleetView& fleet, const std::vector<Move>& moves) const;
  Task<> delete_stale_reports();
  Task<> sync_shards();

  const Context& context_;
  const Election& election_;
  LeaseHolder& holder_;
  FleetObserver observer_;
  StreamSync stream_sync_;
  TableMigrator migrator_;
  cloudwatch::Scope scope_;
  /// The latest scan. It is shared because a shard sync may still be using it when the next one arrives.
  std::shared_ptr<const TableContents> table_;
  bool rescan_wanted_ = false;
  Signal changed_;
  std::set<std::string> logged_malformed_;
};

}  // namespace tailrace::fleet
