#pragma once

#include <map>

#include "base/runtime/semaphore.hpp"
#include "base/runtime/task_group.hpp"
#include "fleet/capacity_watch.hpp"
#include "fleet/leases/held_lease.hpp"

namespace tailrace::fleet {

/// Finds the leases that this worker has been given, and sees each through from adoption to release.
class LeaseHolder {
 public:
  struct Hooks {
    ReadShard read_shard;
    /// A lease was lost, so the leader may take this worker for dead.
    std::function<void()> on_loss;
    TaskGroup::FailureHandler on_failure;
  };

  LeaseHolder(const Context& context, Hooks hooks);

  Task<> discover();
  /// Takes the lease up if it is ours, without waiting for discovery.
  void offer(const std::string& key);
  size_t count_held() const;
  /// Returns once every lease has been let go, or soon after the deadline.
  Task<> release_all(Instant deadline);
  /// Frees what was given to this worker but never taken up. Returns whether no lease names it any more.
  Task<bool> refuse_remaining();

 private:
  Task<> keep_looking();
  Task<> check_index();
  Task<> look_for_leases();
  Task<> hold(std::string key);
  Task<> explain_if_given_back(std::string key);
  Task<> serve(Lease lease);
  Task<> checkpoint_start(HeldLease& tenure);
  Task<> wait_for_parents(HeldLease& tenure);
  Task<> tend_finished(HeldLease& tenure);
  Task<std::vector<source::Shard>> list_children(Lease lease);
  Task<> restore_children(HeldLease& tenure);
  Task<> delete_if_passed(HeldLease& tenure, bool& deleted);
  Task<> read_leases(std::vector<std::string> keys, std::vector<Lease>& found);

  const Context& context_;
  Hooks hooks_;
  std::string process_;
  bool use_index_ = false;
  bool index_seen_ = false;
  /// The service's code for the refusal that was logged last.
  std::optional<std::string> index_refusal_;
  Instant check_index_at_{};
  bool leaving_ = false;
  /// A key stays until its reader has ended, so that a shard never has two. Null until the lease has been read.
  std::map<std::string, HeldLease*> holdings_;
  std::set<std::string> explained_;
  CapacityWatch capacity_watch_;
  Semaphore searches_;
  TaskGroup tasks_;
};

}  // namespace tailrace::fleet
