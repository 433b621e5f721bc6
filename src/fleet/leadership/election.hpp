#pragma once

#include "fleet/context.hpp"

namespace tailrace::fleet {

/// Contends for the leader lock, and holds it, by the protocol of Java's DynamoDB lock client.
///
/// No wall clock is involved. Each heartbeat stores a new random version, and a contender may take the lock once it has
/// seen the same version for the lock's whole duration. The holder counts that duration from before it sent the
/// heartbeat, so it stops leading before anyone else can begin.
class Election {
 public:
  explicit Election(const Context& context) : context_(context) {}

  /// Returns on winning, with the id of the worker whose lock expired, if one's did.
  Task<std::string> win();
  /// Heartbeats, and returns when the lock is lost.
  Task<> hold();
  /// Deletes the lock if it might be ours.
  Task<> resign();
  bool leading() const { return context_.runtime.now() < valid_until_ && store_ == &context_.tables.lock_home(); }

 private:
  /// A lock, and when it was first seen with its present version.
  struct Sighting {
    std::optional<LeaderLock> lock;
    Instant since{};

    Instant expiry() const { return lock && !lock->released ? since + lock->duration : since; }
  };

  aws::RetryPolicy single_attempt() const;
  LeaderLock propose();
  void note_result(const LockResult& result);
  Task<> contend(Sighting& seen);
  Task<> heartbeat();

  const Context& context_;
  /// The table in which we contend. The lock changes tables when the migration completes.
  CoordinatorStore* store_ = nullptr;
  std::string version_;
  /// The version that we are trying to write. A write can land and lose its reply. So heartbeats reuse this until one
  /// is answered, and a stored lock with this version is ours even though our condition failed.
  std::string proposed_;
  Instant proposed_at_{};
  Instant valid_until_ = Instant::min();
};

}  // namespace tailrace::fleet
