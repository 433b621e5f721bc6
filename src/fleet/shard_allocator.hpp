// The fleet decides which shards each worker reads, and keeps their checkpoints. It does so through the same DynamoDB
// items as Java KCL, so Java and Tailrace workers can run as one fleet. It never sees a record.
//
// The consumer talks to a `ShardAllocator`, which calls back with a `Tenure` for each shard to read. `SoleReader` is
// the allocator without a table. `FleetMember` is the one with a table, and is made of these parts:
//
//   store/       KCL's items and their conditional writes
//   leases/      what every worker does: find its leases, renew them, let them go
//   leadership/  what one worker does: hold the lock, and assign the leases
//   lineage/     which shards need a lease, as they split and merge
//   migration/   from three tables to one
//   kcl2/        sharing leases without a leader, as KCL 2.x does, and the upgrade from that
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "fleet/leases/tenure.hpp"
#include "tailrace/snapshot.hpp"

namespace tailrace::fleet {

/// Reads a shard until it is finished or the tenure is no longer `held`.
using ReadShard = std::function<Task<>(Tenure&)>;

class ShardAllocator {
 public:
  virtual ~ShardAllocator() = default;

  /// Checks and prepares all that is needed. Unlike later steps, it throws rather than keep trying.
  virtual Task<> join() = 0;
  /// Ends only by throwing. Cancelling it ends no tenure: they go on until `leave`.
  virtual Task<> run() = 0;
  /// Ends every tenure, as gracefully as the time allows.
  virtual Task<> leave(Duration grace) = 0;
  /// Whether every shard but those named is finished, or is being read by another worker.
  virtual Task<bool> is_done_except_for(std::set<std::string> shards) = 0;
  /// While the worker accepts no new leases, it keeps those that it has.
  virtual void accept_leases(bool /*accept*/) {}
  /// Nothing outside a fleet.
  virtual std::optional<FleetSnapshot> snapshot() const { return std::nullopt; }
};

}  // namespace tailrace::fleet
