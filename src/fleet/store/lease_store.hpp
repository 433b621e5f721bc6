#pragma once

#include "aws/dynamodb/table.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::fleet {

inline constexpr const char* owner_index = "LeaseOwnerToLeaseKeyIndex";

/// Everything that a holder has to say, so that one write both renews the lease and checkpoints it.
struct Renewal {
  std::string tenure;
  std::optional<Position> checkpoint{};
  /// If set, replaces the prepared checkpoint, or with an empty value removes it.
  std::optional<std::optional<PreparedCheckpoint>> prepared{};
  std::vector<std::string> children{};
  std::optional<double> throughput_kibps{};
  std::optional<WallTime> start_at{};
  std::optional<WallTime> read_to{};
  /// Lets the lease go, to the receiver if there is a handoff.
  bool release = false;
};

struct RenewalResult {
  bool applied = false;
  /// As it stands now, applied or not. Nothing if it has been deleted.
  std::optional<Lease> lease;
};

/// The reads and conditional writes of leases. Where a write returns false, its condition failed.
class LeaseStore {
 public:
  explicit LeaseStore(dynamodb::Table& table)
      : table_(table),
        renewals_(table.metered_as("renewal")),
        discovery_(table.metered_as("discovery")),
        assignment_(table.metered_as("assignment")) {}

  Task<std::optional<Lease>> get(std::string key, aws::RetryPolicy retry = {});
  /// Eventually consistent, and includes leases that are still being handed to `worker`.
  Task<std::vector<std::string>> keys_in_owner_index(std::string worker);
  /// By a scan: those that name `worker` as either owner.
  Task<std::vector<Lease>> leases_naming(std::string worker, bool strongly_consistent = true);

  /// Unowned, and only if there is no lease with its key.
  Task<bool> create(Lease lease);
  /// Only if the counter and the holder are still as `seen`, and no handoff has begun or ended since.
  Task<RenewalResult> renew(Lease seen, Renewal renewal, aws::RetryPolicy retry);

  /// Gives the lease to `worker`, or with an empty id to nobody, unless its holder has shown life since `seen`.
  Task<bool> assign_if_silent(Lease seen, std::string worker);
  /// The same, even if the holder is alive.
  Task<bool> assign_by_force(Lease seen, std::string worker);
  Task<bool> begin_handoff(Lease seen, std::string receiver);
  Task<bool> cancel_handoff(Lease seen);
  Task<bool> delete_finished(std::string key);
  Task<> delete_by_force(std::string key);
  /// Only if it has never had an owner.
  Task<bool> delete_untouched(std::string key);

  // For an operator or a repair. Both apply only if the counter and the owners are still as `seen`.
  /// Takes the lease from its owner, and gives it the checkpoints, start time and children of `wanted`.
  Task<bool> reposition(Lease seen, Lease wanted);
  Task<bool> delete_if_silent(Lease seen);

 private:
  Task<bool> assign(Lease seen, std::string worker, std::string_view extra_condition);
  Task<bool> update(std::string key, dynamodb::Expressions expressions);

  dynamodb::Table& table_;
  dynamodb::Table renewals_;
  dynamodb::Table discovery_;
  dynamodb::Table assignment_;
};

}  // namespace tailrace::fleet
