#pragma once

#include "fleet/context.hpp"

namespace tailrace::fleet {

/// Contends for the leader lock, and holds it.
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

  aws::RetryPolicy once() const;
  LeaderLock propose();
  bool accept(const LockResult& result);
  Task<> contend(Sighting& seen);
  Task<> heartbeat();

  const Context& context_;
  /// The table in which we contend. The lock changes tables when the migration completes.
  CoordinatorStore* store_ = nullptr;
  std::string version_;
  /// The version that we are trying to write. It is reused until the outcome is known, so that we can recognise it.
  std::string proposed_;
  Instant proposed_at_{};
  Instant valid_until_ = Instant::min();
};

}  // namespace tailrace::fleet
