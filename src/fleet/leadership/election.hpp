#pragma once

#include <functional>

#include "base/runtime/signal.hpp"
#include "fleet/context.hpp"
#include "fleet/leadership/lock_sighting.hpp"

namespace tailrace::fleet {

/// Contends for the leader lock, and holds it, by the protocol of Java's DynamoDB lock client.
///
/// No wall clock is involved. Each heartbeat stores a new random version, and a contender may take the lock once it has
/// seen the same version for the lock's whole duration. The holder counts that duration from before it sent the
/// heartbeat, so it stops leading before anyone else can begin.
class Election {
 public:
  /// `on_quiet` is told whether the lock says that the fleet is quiet, each time that this is learnt anew.
  Election(const Context& context, std::function<void(bool)> on_quiet);

  /// Returns on winning, with another worker's lock if that has expired.
  Task<std::optional<LockSighting>> win();
  /// Heartbeats, and returns when the lock is lost.
  Task<> hold();
  /// Deletes the lock if it might be ours.
  Task<> resign();
  bool leading() const { return context_.runtime.now() < valid_until_ && store_ == &context_.tables.lock_home(); }
  /// For the leader. The next heartbeat tells the others, and comes at once if the quiet has ended.
  void announce_quiet(bool quiet);
  /// The present time, if this worker leads.
  std::optional<SendTime> send_time() const;

 private:
  aws::RetryPolicy single_attempt() const;
  SendTime read_clock() const;
  void note_quiet(bool quiet);
  LeaderLock propose();
  void note_result(const LockResult& result);
  Task<> contend(LockSighting& seen);
  Task<> heartbeat();

  const Context& context_;
  std::function<void(bool)> on_quiet_;
  std::string clock_name_;
  Instant clock_start_;
  /// The table in which we contend. The lock changes tables when the migration completes.
  CoordinatorStore* store_ = nullptr;
  std::string version_;
  /// The lock that we are trying to write. A write can land and lose its reply. So heartbeats reuse this until one
  /// is answered, and a stored lock with its version is ours even though our condition failed.
  std::optional<LeaderLock> proposed_;
  Instant proposed_at_{};
  Instant valid_until_ = Instant::min();
  /// What the stored lock says, as far as we know, and what the leader wants it to say.
  bool quiet_ = false;
  bool wants_quiet_ = false;
  Signal quiet_ended_{context_.runtime};
};

}  // namespace tailrace::fleet
