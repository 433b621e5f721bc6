#pragma once

#include "dynamodb/table.hpp"
#include "metadata/items.hpp"

namespace tailrace::metadata {

struct LockResult {
  bool applied = false;
  /// After a failed condition, the lock as it stands.
  std::optional<LeaderLock> lock;
};

/// The reads and writes of the items that are not leases: the lock, worker reports and the client version.
class CoordinatorStore {
 public:
  explicit CoordinatorStore(dynamodb::Table& table) : table_(table) {}

  Task<std::optional<LeaderLock>> get_lock(aws::RetryPolicy retry);
  /// Only if the lock is still as `seen`.
  Task<LockResult> take_lock(std::optional<LeaderLock> seen, LeaderLock mine, aws::RetryPolicy retry);
  Task<LockResult> extend_lock(std::string seen_version, LeaderLock mine, aws::RetryPolicy retry);
  /// Only if it has one of the two versions.
  Task<> delete_lock(std::string version, std::string other_version, aws::RetryPolicy retry);

  Task<> put_report(WorkerReport report, aws::RetryPolicy retry);
  /// Unless the worker has reported again.
  Task<> delete_report(WorkerReport seen, aws::RetryPolicy retry);

  /// Creates the item, or adds our stream to one that has none. Returns what is stored then.
  Task<ClientVersion> establish_client_version(ClientVersion wanted, std::string worker);

 private:
  Task<LockResult> outcome(dynamodb::WriteResult result, aws::RetryPolicy retry);

  dynamodb::Table& table_;
};

}  // namespace tailrace::metadata
