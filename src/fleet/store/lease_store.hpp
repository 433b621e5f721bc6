#pragma once

#include "aws/dynamodb/table.hpp"
#include "fleet/store/items.hpp"
#include "fleet/store/write_outcome.hpp"

namespace tailrace::fleet {

inline constexpr const char* owner_index = "LeaseOwnerToLeaseKeyIndex";

/// Everything that a holder stores, so that one write both renews the lease and checkpoints it.
struct Renewal {
  std::string tenure;
  std::optional<Position> checkpoint{};
  /// If set, replaces the prepared checkpoint, or with an empty value removes it.
  std::optional<std::optional<PreparedCheckpoint>> prepared{};
  std::vector<std::string> children{};
  std::optional<double> throughput_kibps{};
  std::optional<WallTime> start_at{};
  std::optional<WallTime> read_to{};
  /// These three are stored as they are given, also when they are empty.
  std::optional<FailingRecord> failing_at{};
  bool counts_log_events = false;
  std::optional<SendTime> sent_at{};
  /// Lets the lease go, to the receiver if there is a handoff.
  bool release = false;
};

struct RenewalResult {
  WriteOutcome outcome;
  /// As it is stored now, applied or not. Nothing if it has been deleted.
  std::optional<Lease> lease;
};

/// The reads and conditional writes of leases. `seen` is the lease as the caller last read it.
///
/// The writes have the same effect as Java's, but several have stricter conditions. Java's leader assigns a lease
/// without testing its counter, so a stale scan can displace a live holder, and Java deletes leases unconditionally.
class LeaseStore {
 public:
  explicit LeaseStore(dynamodb::Table& table)
      : table_(table),
        renewals_(table.metered_as("renewal")),
        discovery_(table.metered_as("discovery")),
        assignment_(table.metered_as("assignment")) {}

  Task<std::optional<Lease>> get(std::string key, aws::RetryPolicy retry = {});
  /// Those of the leases that exist. It gives up quickly, for callers that will try again.
  Task<std::vector<Lease>> get_existing(std::vector<std::string> keys);
  /// Eventually consistent, and includes leases that are still being handed to `worker`.
  Task<std::vector<std::string>> keys_in_owner_index(std::string worker);
  /// By a scan: those that name `worker` as either owner.
  Task<std::vector<Lease>> leases_naming(std::string worker, bool strongly_consistent = true);

  /// Unowned, and only if there is no lease with its key.
  Task<WriteOutcome> create(Lease lease);
  /// Only if the counter and the holder are still as `seen`, and no handoff has begun or ended since.
  Task<RenewalResult> renew(Lease seen, Renewal renewal, aws::RetryPolicy retry);

  /// Gives the lease to `worker`, or with an empty id to nobody, only if the counter and owners are as `seen`.
  Task<WriteOutcome> assign_if_silent(Lease seen, std::string worker);
  /// The same, even if the holder has renewed it since.
  Task<WriteOutcome> assign_by_force(Lease seen, std::string worker);
  Task<WriteOutcome> begin_handoff(Lease seen, std::string receiver);
  Task<WriteOutcome> cancel_handoff(Lease seen);
  Task<WriteOutcome> delete_finished(std::string key);
  Task<> delete_by_force(std::string key);
  /// Only if it has never had an owner.
  Task<WriteOutcome> delete_untouched(std::string key);

  /// Replaces the orders, if they are still as `seen`, whatever the holder has written since. It gives them a new id.
  Task<WriteOutcome> give_orders(Lease seen, Orders orders);

  // For an operator or a repair. Both apply only if the counter, the owners and the orders are still as `seen`.

  /// Takes the lease from its owner, gives it the checkpoints, start time, children and any pause of `wanted`, and ends
  /// its skips.
  Task<WriteOutcome> reposition(Lease seen, Lease wanted);
  Task<WriteOutcome> delete_if_silent(Lease seen);

 private:
  std::string new_order_id();
  Task<WriteOutcome> assign(Lease seen, std::string worker, std::string_view extra_condition);
  Task<WriteOutcome> update(std::string key, dynamodb::Expressions expressions);

  dynamodb::Table& table_;
  dynamodb::Table renewals_;
  dynamodb::Table discovery_;
  dynamodb::Table assignment_;
};

}  // namespace tailrace::fleet
