#pragma once

#include "aws/dynamodb/table.hpp"
#include "fleet/store/items.hpp"
#include "fleet/store/write_outcome.hpp"

namespace tailrace::fleet {

/// For a request to a table that may have been deleted after the migration: a missing table counts as an empty one.
template <class T>
Task<T> empty_if_table_is_gone(Task<T> request) {
  Result<T> result = co_await attempt(std::move(request));
  if (!result && result.error().code() != Errc::not_found) throw result.error();
  co_return std::move(result).value_or(T{});
}

Item item_of(const LeaderLock& lock);

struct LockResult {
  WriteOutcome outcome;
  /// After a failed condition, the lock as it is stored now.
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
  /// These rename the key attribute. Reading also supplies the `entityType` that KCL 3.0-3.4 did not write.
  Item to_stored(Item item) const;
  Item from_stored(Item item) const;

  Task<std::optional<Item>> get(std::string key, aws::RetryPolicy retry = {},
                                dynamodb::Consistency consistency = dynamodb::Consistency::strong);
  /// Empty if the table does not exist.
  Task<std::vector<Item>> scan(aws::RetryPolicy retry = {});

  Task<std::optional<LeaderLock>> get_lock(aws::RetryPolicy retry,
                                           dynamodb::Consistency consistency = dynamodb::Consistency::strong);
  /// Only if the lock is still as `seen`.
  Task<LockResult> take_lock(std::optional<LeaderLock> seen, LeaderLock mine, aws::RetryPolicy retry);
  Task<LockResult> extend_lock(std::string seen_version, LeaderLock mine, aws::RetryPolicy retry);
  /// Only if it has one of the two versions.
  Task<> delete_lock(std::string version, std::string other_version, aws::RetryPolicy retry);

  Task<> put_report(WorkerReport report, aws::RetryPolicy retry);
  /// Unless the worker has reported again.
  Task<> delete_report(WorkerReport seen, aws::RetryPolicy retry);

  // The condition of each fails if the item exists already, or is no longer as `seen`.
  Task<WriteOutcome> create(Item item);
  template <class State>
  Task<WriteOutcome> change_state(const StateItem<State>& seen, Transition<State> transition) {
    return change_state(seen.item, seen.then(std::move(transition)).item, seen.state_attribute());
  }
  Task<WriteOutcome> delete_status(TableMigration seen);
  /// Adds our stamp to a `Migration3.0` that has none.
  Task<WriteOutcome> stamp(Stamp stamp);
  /// Removes the stamp's start time, so that no new lease is given it.
  Task<> forget_start();
  /// Adds to the stamp. A stream that has a time already keeps it.
  Task<> add_stream_starts(StreamStarts starts);
  Task<> forget_stream_starts(std::vector<std::string> stream_ids);

 private:
  Task<WriteOutcome> change_state(Item seen, Item next, std::string attribute);
  Task<LockResult> lock_result(dynamodb::WriteResult result, aws::RetryPolicy retry);

  dynamodb::Table& table_;
  dynamodb::Table lock_;
  dynamodb::Table reports_;
  dynamodb::Table scans_;
  std::string key_attribute_;
};

}  // namespace tailrace::fleet
