#pragma once

#include "fleet/leadership/election.hpp"
#include "fleet/leadership/reporter.hpp"
#include "fleet/leases/lease_holder.hpp"

namespace tailrace::fleet {

/// A worker's part in a fleet: it reports, holds the leases that it is given, and leads when it wins the lock.
class FleetMember final : public ShardAllocator {
 public:
  FleetMember(const Context& context, ReadShard read_shard, TaskGroup::FailureHandler on_failure);

  Task<> join() override;
  Task<> run() override;
  Task<> leave(Duration grace) override;
  Task<bool> has_nothing_but(std::set<std::string> shards) override;
  void accept_leases(bool accept) override { reporter_.accept_leases(accept); }
  std::optional<FleetSnapshot> standing() const override;

 private:
  Task<> do_duties();
  Task<> until_duties_change();
  Task<> refresh_version();
  void publish_state();
  Task<> lead_when_elected();
  Task<> clear_traces();

  Context context_;
  ClientVersion version_ = ClientVersion::init;
  size_t leases_lost_ = 0;
  size_t losses_published_ = 0;
  Reporter reporter_;
  Election election_;
  /// Each lease's holder and counter when `has_nothing_but` first saw it with that holder.
  std::map<std::string, std::pair<std::string, int64_t>> first_seen_;
  bool told_of_wrong_end_ = false;
  LeaseHolder holder_;
};

}  // namespace tailrace::fleet
