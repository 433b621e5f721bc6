#pragma once

#include <functional>
#include <map>
#include <string>

#include "fleet/store/tables.hpp"

namespace tailrace::admin {

/// Keeps a live fleet away from some leases, so that they can be edited as if it had stopped.
///
/// It marks them as `resetting`. Their holders then finish their batches, checkpoint and let go, and the leader assigns
/// none of them and leaves the stream's lineage alone. The marks stay if we crash, since half of a reset is not a state
/// to read from.
class LeaseHold {
 public:
  using Selection = std::function<bool(const fleet::Lease&)>;

  LeaseHold(fleet::Tables& tables, const Settings& settings, const fleet::TableContents& table, Selection covers);

  /// Returns the table once every lease that is covered has the mark and no holder. Throws `Errc::conflict` if a worker
  /// ignores orders, or another reset takes over.
  Task<fleet::TableContents> take();

  /// Gives the mark to a lease that is about to be created.
  void mark(fleet::Orders& orders) const;

  Task<> release();

 private:
  struct Sighting {
    int64_t counter = 0;
    Instant since;
  };

  bool has_mark(const fleet::Lease& lease) const {
    return lease.orders.resetting && lease.orders.reset_at == began_at_;
  }
  /// Returns whether nothing was left to do.
  Task<bool> step(const fleet::TableContents& table, Instant scan_began);

  fleet::Tables& tables_;
  Runtime& runtime_ = tables_.client().runtime();
  const Settings& settings_;
  Selection covers_;
  WallTime began_at_;
  std::map<std::string, Sighting> sightings_;
};

}  // namespace tailrace::admin
