#pragma once

#include "aws/dynamodb/table.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::fleet {

struct LockResult {
  bool applied = false;
  /// After a failed condition, the lock as it stands.
  std::optional<LeaderLock> lock;
};

/// The items that are not leases, in any one of the three tables. Only the name of the key attribute differs between
/// them, and outside this class it is always `leaseKey`.
class CoordinatorStore {
 public:
  CoordinatorStore(dynamodb::Table& table, std::string key_attribute)
      : table_(table),
        lock_(table.metered_as("leader_lock")),
        reports_(table.metered_as("report")),
        scans_(table.metered_as("scan")),
        key_attribute_(std::move(key_attribute)) {}

  dynamodb::Table& table() const { return table_; }
  const std::string& key_attribute() const { return key_attribute_; }
  Item key_of(const std::string& key) const { return {{key_attribute_, key}}; }
  /// Give an item the key attribute of this table, and take it away again. An item of KCL 3.0-3.4 gains its kind.
  Item to_stored(Item item) const;
  Item from_stored(Item item) const;

  Task<std::optional<Item>> get(std::string key, aws::RetryPolicy retry = {});
  /// Empty if the table does not exist.
  Task<std::vector<Item>> scan(aws::RetryPolicy retry = {});

  Task<std::optional<LeaderLock>> get_lock(aws::RetryPolicy retry);
  /// Only if the lock is still as `seen`.
  Task<LockResult> take_lock(std::optional<LeaderLock> seen, LeaderLock mine, aws::RetryPolicy retry);
  Task<LockResult> extend_lock(std::string seen_version, LeaderLock mine, aws::RetryPolicy retry);
  /// Only if it has one of the two versions.
  Task<> delete_lock(std::string version, std::string other_version, aws::RetryPolicy retry);

  Task<> put_report(WorkerReport report, aws::RetryPolicy retry);
  /// Unless the worker has reported again.
  Task<> delete_report(WorkerReport seen, aws::RetryPolicy retry);

  // Each returns false if the item exists already, or is no longer as `seen`.
  Task<bool> create(Item item);
  template <class State>
  Task<bool> change_state(const StateItem<State>& seen, Transition<State> transition) {
    return change_state(seen.item, seen.then(std::move(transition)).item, seen.state_attribute());
  }
  Task<bool> delete_status(TableMigration seen);
  /// Adds our stamp to a `Migration3.0` that has none.
  Task<bool> stamp(Stamp stamp);
  /// Removes the stamp's start time, so that no new lease is given it.
  Task<> forget_start();
  /// Adds to the stamp. A stream that has a time already keeps it.
  Task<> add_stream_starts(StreamStarts starts);
  Task<> forget_stream_starts(std::vector<std::string> stream_ids);

 private:
  Task<bool> change_state(Item seen, Item next, std::string attribute);
  Task<LockResult> outcome(dynamodb::WriteResult result, aws::RetryPolicy retry);

  dynamodb::Table& table_;
  dynamodb::Table lock_;
  dynamodb::Table reports_;
  dynamodb::Table scans_;
  std::string key_attribute_;
};

}  // namespace tailrace::fleet
