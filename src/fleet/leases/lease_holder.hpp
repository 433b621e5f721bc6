// This folder has what every worker does with its own leases, whoever leads and in either version of the protocol.
//
// `LeaseFinder` learns that a lease has been assigned to this worker. `LeaseHolder` then makes a `HeldLease`, which
// renews and checkpoints it, waits for its parents, and gives it to the consumer as a `Tenure`. Once the shard has
// ended, the holder sees to its children and deletes it.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "base/runtime/semaphore.hpp"
#include "base/runtime/task_group.hpp"
#include "fleet/leases/held_lease.hpp"
#include "fleet/shard_allocator.hpp"

namespace tailrace::fleet {

/// Runs one task for each of this worker's leases, from adoption to release.
class LeaseHolder {
 public:
  /// The leases that still name this worker.
  enum class Remaining { none, some };

  /// `on_loss` is called for each lease that ends without having been released.
  LeaseHolder(const Context& context, ReadShard read_shard, TaskGroup::FailureHandler on_failure,
              std::function<void()> on_loss, SendClock send_clock);

  /// Reads the lease, and adopts it if it is ours. A key that is wrong, or is held already, does no harm.
  void offer(const std::string& key);
  size_t count_held() const;
  /// Returns once every lease has been let go, or soon after the deadline.
  Task<> release_all(Instant deadline);
  /// After `release_all`: frees the leases that were assigned to this worker but never adopted.
  Task<Remaining> free_remaining();

 private:
  Task<> hold_if_ours(std::string key);
  Task<> report_if_blocked(std::string key);
  Task<> run_tenure(Lease lease);
  Task<> checkpoint_start(HeldLease& tenure);
  Task<> wait_for_parents(HeldLease& tenure);

  const Context& context_;
  ReadShard read_shard_;
  TaskGroup::FailureHandler on_failure_;
  std::function<void()> on_loss_;
  SendClock send_clock_;
  std::string process_;
  bool leaving_ = false;
  /// A key stays until its reader has ended, so that a shard never has two. Null until the lease has been read.
  std::map<std::string, HeldLease*> holdings_;
  /// The leases that were offered again while the reader of a lost tenure was still running.
  std::set<std::string> maybe_blocked_;
  Semaphore searches_;
  TaskGroup tasks_;
};

}  // namespace tailrace::fleet
