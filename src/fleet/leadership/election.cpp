#include "fleet/leadership/election.hpp"

#include <fmt/format.h>

#include "fleet/capacity_watch.hpp"
#include "fleet/leadership/quiet.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {

Election::Election(const Context& context, std::function<void(bool)> on_quiet)
    : context_(context),
      on_quiet_(std::move(on_quiet)),
      clock_name_(fmt::format("{:016x}", context.runtime.random())),
      clock_start_(context.runtime.now()) {}

aws::RetryPolicy Election::single_attempt() const {
  return {.attempts = 1, .attempt_timeout = context_.settings.lock_duration / 4};
}

SendTime Election::read_clock() const { return {clock_name_, to_millis(context_.runtime.now() - clock_start_)}; }

std::optional<SendTime> Election::send_time() const { return leading() ? std::optional(read_clock()) : std::nullopt; }

void Election::note_quiet(bool quiet) {
  quiet_ = quiet;
  on_quiet_(quiet);
}

void Election::announce_quiet(bool quiet) {
  if (std::exchange(wants_quiet_, quiet) && !quiet) quiet_ended_.notify();
}

LeaderLock Election::propose() {
  if (proposed_) return *proposed_;
  const Settings& settings = context_.settings;
  proposed_ = {.owner = context_.worker_id,
               .duration = settings.lock_duration + (wants_quiet_ ? quiet_heartbeat_delay(settings) : Duration::zero()),
               .version = context_.runtime.random_uuid(),
               .sent_at = read_clock(),
               .quiet = wants_quiet_};
  // The item holds whole milliseconds, and we must not count on more than the others read there.
  proposed_->duration = std::chrono::floor<std::chrono::milliseconds>(proposed_->duration);
  proposed_at_ = context_.runtime.now();
  // The heartbeat that ends a quiet spell shortens the lock. It may land without a reply, and the others would then go
  // by the shorter duration while we went by the longer.
  valid_until_ = std::min(valid_until_, proposed_at_ + proposed_->duration);
  return *proposed_;
}

void Election::note_result(const LockResult& result) {
  const LeaderLock proposed = *std::exchange(proposed_, std::nullopt);
  const bool ours =
      result.outcome == WriteOutcome::applied || (result.lock && result.lock->version == proposed.version);
  version_ = ours ? proposed.version : "";
  valid_until_ = ours ? proposed_at_ + proposed.duration : Instant::min();
  note_quiet(ours && proposed.quiet);
}

Task<> Election::contend(LockSighting& seen) {
  if (store_ != &context_.tables.lock_home()) {
    co_await attempt(resign());  // The migration has completed, and the lock in the old table no longer counts.
    store_ = &context_.tables.lock_home();
    seen = {};
  }
  CoordinatorStore& store = *store_;
  // A stale read can only make us wait longer, or try a write whose condition fails.
  const auto consistency = quiet_ ? dynamodb::Consistency::eventual : dynamodb::Consistency::strong;
  const std::optional<LeaderLock> lock = co_await store.get_lock(single_attempt(), consistency);
  if (!lock || !seen.lock || lock->version != seen.lock->version) seen.since = context_.runtime.now();
  const bool ours = lock && (lock->version == version_ || (proposed_ && lock->version == proposed_->version));
  if (lock && !ours && !lock->released && (!seen.lock || seen.lock->owner != lock->owner)) {
    context_.log.info("{} holds the leader lock and gives out the leases; if it has died, it is replaced in {} s",
                      lock->owner, to_seconds(lock->duration));
  }
  seen.lock = lock;
  if (!ours && context_.runtime.now() < seen.expiry()) co_return;
  proposed_.reset();
  note_result(co_await store.take_lock(lock, propose(), single_attempt()));
}

Task<std::optional<LockSighting>> Election::win() {
  Runtime& runtime = context_.runtime;
  wants_quiet_ = false;
  note_quiet(false);
  for (LockSighting seen;;) {
    const Instant started = runtime.now();
    const Result<> read = co_await try_step(context_.log, "contend for the leader lock",
                                            context_.tables.allow_for_deleted_tables(contend(seen)));
    if (leading()) {
      const bool has_expired = seen.lock && !seen.lock->released && seen.lock->owner != context_.worker_id;
      co_return has_expired ? std::optional(seen) : std::nullopt;
    }
    // If the next heartbeat is late, there may soon be a new leader with leases to give out.
    note_quiet(read && seen.lock && seen.lock->quiet && runtime.now() < seen.since + seen.lock->duration / 2);
    const Duration usual = context_.tables.pace().item_reads;
    const Duration interval = quiet_ ? quiet_interval(usual, context_.settings) : usual;
    // Read again just when the lock would expire, if that is before the next regular read. But at a slowed pace every
    // read finds a new heartbeat that expires sooner than that, and following each would undo the slowing.
    const bool fresh_heartbeat = context_.tables.pace().stretch > 1 && seen.since >= started;
    if (!fresh_heartbeat && seen.expiry() > runtime.now() && seen.expiry() < started + interval) {
      co_await runtime.sleep(seen.expiry() - runtime.now());
    } else if (quiet_) {
      co_await runtime.sleep(started + interval - runtime.now());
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
    if (renewed) {
      co_await quiet_ended_.until([this] { return quiet_ && !wants_quiet_; }, valid_until_ - 2 * period);
    } else {
      co_await runtime.sleep(std::min(period / 8, std::max(valid_until_, runtime.now()) - runtime.now()));
    }
    if (!leading()) break;
    const Result<> result =
        co_await try_step(context_.log, "renew the leader lock", context_.tables.allow_for_deleted_tables(heartbeat()));
    renewed = result.has_value();
  }
}

// The last heartbeat may have been cancelled or unanswered, so the lock can have either version.
Task<> Election::resign() {
  valid_until_ = Instant::min();
  note_quiet(false);
  if (version_.empty() && !proposed_) co_return;
  const std::string version = std::exchange(version_, {});
  const std::string proposed = std::exchange(proposed_, std::nullopt).value_or(LeaderLock()).version;
  co_await store_->delete_lock(version.empty() ? proposed : version, proposed.empty() ? version : proposed,
                               {.attempts = 2, .attempt_timeout = 1s});
}

}  // namespace tailrace::fleet
