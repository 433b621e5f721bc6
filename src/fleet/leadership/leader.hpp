#pragma once

#include <memory>

#include "fleet/leadership/election.hpp"
#include "fleet/leadership/fleet_observer.hpp"
#include "fleet/lineage/stream_sync.hpp"
#include "fleet/migration/table_migrator.hpp"

namespace tailrace::fleet {

/// One term as leader: scan, decide, write, again and again.
class Leader {
 public:
  using Offer = std::function<void(const std::string& key)>;

  /// `offer` is told of each lease that the leader gives to itself.
  Leader(const Context& context, const Election& election, std::string failed_leader, Offer offer);

  /// Returns if the table has been unreadable for so long that another worker should try.
  Task<> lead();

 private:
  Task<> assign_leases();
  Task<> cycle();
  Task<> apply(Move move);
  void publish(const FleetView& fleet, const std::vector<Move>& moves) const;
  Task<> delete_stale_reports();
  Task<> sync_shards();
  Task<> sync_step(std::shared_ptr<const TableContents> table);

  const Context& context_;
  const Election& election_;
  Offer offer_;
  FleetObserver observer_;
  StreamSync stream_sync_;
  migration::TableMigrator migrator_;
  cloudwatch::Scope scope_;
  /// The latest scan.
  std::shared_ptr<const TableContents> table_;
  bool scan_now_ = false;
  Signal changed_;
  std::set<std::string> told_malformed_;
};

}  // namespace tailrace::fleet
