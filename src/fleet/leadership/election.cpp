#include "fleet/leadership/election.hpp"

#include "fleet/capacity_watch.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {

aws::RetryPolicy Election::single_attempt() const {
  return {.attempts = 1, .attempt_timeout = context_.settings.lock_duration / 4};
}

LeaderLock Election::propose() {
  if (proposed_.empty()) {
    proposed_ = context_.runtime.random_uuid();
    proposed_at_ = context_.runtime.now();
  }
  return {context_.worker_id, context_.settings.lock_duration, proposed_};
}

void Election::note_result(const LockResult& result) {
  const bool ours = result.outcome == WriteOutcome::applied || (result.lock && result.lock->version == proposed_);
  version_ = ours ? proposed_ : "";
  valid_until_ = ours ? proposed_at_ + context_.settings.lock_duration : Instant::min();
  proposed_.clear();
}

Task<> Election::contend(Sighting& seen) {
  if (store_ != &context_.tables.lock_home()) {
    co_await attempt(resign());  // The migration has completed, and the lock in the old table no longer counts.
    store_ = &context_.tables.lock_home();
    seen = {};
  }
  CoordinatorStore& store = *store_;
  const std::optional<LeaderLock> lock = co_await store.get_lock(single_attempt());
  if (!lock || !seen.lock || lock->version != seen.lock->version) seen.since = context_.runtime.now();
  const bool ours = lock && (lock->version == version_ || lock->version == proposed_);
  if (lock && !ours && !lock->released && (!seen.lock || seen.lock->owner != lock->owner)) {
    context_.log.info("{} holds the leader lock and gives out the leases; if it has died, it is replaced in {} s",
                      lock->owner, to_seconds(lock->duration));
  }
  seen.lock = lock;
  if (!ours && context_.runtime.now() < seen.expiry()) co_return;
  proposed_.clear();
  note_result(co_await store.take_lock(lock, propose(), single_attempt()));
}

Task<std::string> Election::win() {
  Runtime& runtime = context_.runtime;
  for (Sighting seen;;) {
    const Instant started = runtime.now();
    co_await try_step(context_.log, "contend for the leader lock",
                      context_.tables.allow_for_deleted_tables(contend(seen)));
    if (leading())
      co_return seen.lock && !seen.lock->released && seen.lock->owner != context_.worker_id ? seen.lock->owner : "";
    // Read again just when the lock would expire, if that is before the next regular read. But at a slowed pace every
    // read finds a new heartbeat that expires sooner than that, and following each would undo the slowing.
    const bool fresh_heartbeat = context_.tables.pace().stretch > 1 && seen.since >= started;
    if (!fresh_heartbeat && seen.expiry() > runtime.now() &&
        seen.expiry() < started + context_.tables.pace().item_reads) {
      co_await runtime.sleep(seen.expiry() - runtime.now());
    } else {
      co_await sleep_for_pace(context_, started, &Pace::item_reads);
    }
  }
}

Task<> Election::heartbeat() { note_result(co_await store_->extend_lock(version_, propose(), single_attempt())); }

Task<> Election::hold() {
  Runtime& runtime = context_.runtime;
  const Duration period = context_.settings.lock_duration / 3;
  for (bool renewed = true; leading();) {
    co_await runtime.sleep(renewed ? valid_until_ - 2 * period - runtime.now() : period / 8);
    if (!leading()) break;
    const Result<> result =
        co_await try_step(context_.log, "renew the leader lock", context_.tables.allow_for_deleted_tables(heartbeat()));
    renewed = result.has_value();
  }
}

// The last heartbeat may have been cancelled or unanswered, so the lock can have either version.
Task<> Election::resign() {
  valid_until_ = Instant::min();
  if (version_.empty() && proposed_.empty()) co_return;
  const std::string version = std::exchange(version_, {});
  const std::string proposed = std::exchange(proposed_, {});
  co_await store_->delete_lock(version.empty() ? proposed : version, proposed.empty() ? version : proposed,
                               {.attempts = 2, .attempt_timeout = 1s});
}

}  // namespace tailrace::fleet
