#pragma once

#include "fleet/leadership/election.hpp"
#include "fleet/leadership/worker_metrics_reporter.hpp"
#include "fleet/leases/lease_finder.hpp"
#include "fleet/leases/lease_holder.hpp"
#include "fleet/shard_allocator.hpp"

namespace tailrace::fleet {

/// A worker's part in a fleet: it reports, holds the leases that it is given, and leads when it wins the lock.
class FleetMember final : public ShardAllocator {
 public:
  FleetMember(const Context& context, ReadShard read_shard, TaskGroup::FailureHandler on_failure);

  Task<> join() override;
  Task<> run() override;
  Task<> leave(Duration grace) override;
  Task<bool> is_done_except_for(std::set<std::string> shards) override;
  void accept_leases(bool accept) override { reporter_.accept_leases(accept); }
  std::optional<FleetSnapshot> snapshot() const override;

 private:
  /// The loops that the client version calls for. They are started again when it changes.
  Task<> run_protocol();
  Task<> until_protocol_changes();
  void publish_state();
  Task<> lead_when_elected();
  Task<> remove_from_table();

  Context context_;
  ClientVersion version_ = ClientVersion::init;
  size_t leases_lost_ = 0;
  size_t losses_published_ = 0;
  WorkerMetricsReporter reporter_;
  Election election_;
  /// Each lease's holder and counter when `is_done_except_for` first saw it with that holder.
  std::map<std::string, std::pair<std::string, int64_t>> first_seen_;
  bool logged_wrong_end_ = false;
  LeaseHolder holder_;
  LeaseFinder finder_{context_, holder_};
};

}  // namespace tailrace::fleet
