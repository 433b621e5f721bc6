#include "fleet/leases/held_lease.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "base/runtime/backoff.hpp"
#include "fleet/lease_metrics.hpp"
#include "fleet/lineage/lineage.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {

HeldLease::HeldLease(const Context& context, Lease lease, const std::string& process, const SendClock& send_clock)
    : Tenure(context.runtime),
      context_(context),
      lease_(std::move(lease)),
      process_(process),
      send_clock_(send_clock),
      wanted_{.tenure = fmt::format("{}-{:x}@{}", process, context.runtime.random(), context.worker_id),
              .throughput_kibps = lease_.throughput_kibps,
              .failing_at = lease_.failing_record(),
              .counts_log_events = context.settings.decoding == Decoding::cloudwatch_logs},
      valid_until_(context.runtime.now() + context.settings.failover_time),
      renew_at_(context.runtime.now()),
      active_at_(renew_at_),
      measured_at_(renew_at_) {
  // Java stores LATEST without a time, so each new holder would start at the tip and skip what came before. Store a
  // time with the first write. A Java holder may have read records without finishing them, so take the earliest time
  // that this worker knows of: when it was given the stream.
  if (lease_.checkpoint == Position::latest())
    wanted_.start_at = lease_.start_at.value_or(context.streams.listed_at(lease_.stream_id()));
  if (!lease_.start_at && lease_.checkpoint == Position::at_timestamp()) {
    const Streams::Listed* stream = context.streams.find(lease_.stream_id());
    if (stream == nullptr || stream->options.start.kind != Start::Kind::time) {
      throw Error(Errc::invalid_argument,
                  fmt::format("the lease of {} starts at a time that Java KCL did not store", lease_.key),
                  "give this worker the same start time as the rest of the fleet");
    }
    wanted_.start_at = stream->options.start.time;
  }
}

Duration HeldLease::renewal_period() const { return context_.settings.failover_time / 3 - 25ms; }

Tenure::State HeldLease::state() const {
  if (ended_ || context_.runtime.now() >= valid_until_) return State::lost;
  return leave_by_ ? State::leaving : State::held;
}

void HeldLease::publish_state() {
  *held_until() = ended_ || wanted_.release ? Instant::min() : valid_until_;
  changed().notify();
}

void HeldLease::ask_to_leave(Instant deadline) {
  leave_by_ = std::min(deadline, leave_by_.value_or(deadline));
  publish_state();
}

void HeldLease::release() {
  if (!std::exchange(wanted_.release, true)) ++writes_requested_;
  ask_to_leave(Instant::max());
}

Task<Tenure::State> HeldLease::sleep_while_held(Duration time) {
  co_await changed().until([this] { return state() != State::held; }, context_.runtime.now() + time);
  co_return state();
}

void HeldLease::note_records() {
  active_at_ = context_.runtime.now();
  if (std::exchange(idle_until_, Instant::min()) != Instant::min()) changed().notify();
}

void HeldLease::note_reader(std::optional<WallTime> read_to, bool paused) {
  if (read_to) wanted_.read_to = read_to;
  paused_ = paused;
}

void HeldLease::note_failing(const std::optional<FailingRecord>& record) {
  if (std::exchange(wanted_.failing_at, record) == record) return;
  ++writes_requested_;
  changed().notify();
}

void HeldLease::give_up(std::string_view why) {
  if (state() == State::lost || wanted_.release) return;
  context_.log.warning("giving up the lease of {}: {}", lease_.key, why);
  release();
}

void HeldLease::advance(const Position& position) {
  if (position <= wanted_.checkpoint.value_or(lease_.checkpoint)) return;
  wanted_.checkpoint = position;
  note_records();
}

Task<> HeldLease::flush() {
  const uint64_t number = ++writes_requested_;
  changed().notify();
  co_await changed().until([&] { return writes_done_ >= number || ended_; });
  if (writes_done_ < number)
    throw Error(Errc::lease_lost, fmt::format("this worker no longer holds the lease of {}", lease_.key));
}

Task<> HeldLease::checkpoint(Position position) {
  if (position <= lease_.checkpoint && !wanted_.prepared.value_or(lease_.prepared)) co_return;
  advance(position);
  wanted_.prepared.emplace();
  co_await flush();
}

Task<> HeldLease::prepare(PreparedCheckpoint prepared) {
  wanted_.prepared = std::optional(std::move(prepared));
  return flush();
}

Task<> HeldLease::create_children(std::vector<source::Shard> children) {
  const cloudwatch::Scope scope(context_.metrics, "ShutdownTask");
  for (const source::Shard& child : children) {
    // Such a child may have records from before the application's start, which only the leader knows for sure. This
    // lease's own start time can be a guess, made for a lease of Java's, and would then skip records that are wanted.
    if (!child.start_at && child.created && child.created < lease_.start_at) continue;
    bool ready = true;
    for (const std::string& id : child.parents) {
      if (id == lease_.key) continue;
      // A parent without a lease may be long gone or not yet begun. Only the leader's shard sync can tell.
      const std::optional<Lease> other = co_await context_.tables.leases().get(id);
      if (!other) scope.count("MissingMergeParentLease", 1);
      ready = ready && other && other->finished();
    }
    Lease lease = successor_lease(child);
    lease.orders.paused_at = lease_.orders.paused_at;
    if (ready && state() != State::lost) co_await create_and_measure(context_.tables.leases(), scope, lease);
  }
}

Task<> HeldLease::finish(std::vector<source::Shard> children) {
  children = with_lease_keys(lease_.stream_id(), std::move(children));
  // Create the children before storing SHARD_END. If this worker died between the two in the other order, a Java worker
  // that got the finished lease would not create them, and neither would a Java leader.
  for (Backoff backoff(200ms, 5s); state() != State::lost;) {
    if (co_await try_step(context_.log, "create the leases of child shards", create_children(children))) break;
    co_await context_.runtime.sleep(backoff.next(context_.runtime));
  }
  wanted_.children.assign_range(children | std::views::transform(&source::Shard::id));
  co_await checkpoint(Position::shard_end());
  // Two parents of a merge can finish at once, and each may have seen the other unfinished above. Each looks again
  // after storing its own SHARD_END, so at least one of them finds both finished.
  std::erase_if(children, [](const source::Shard& child) { return child.parents.size() < 2; });
  co_await try_step(context_.log, "create the lease of a merged shard", create_children(children));
}

Renewal HeldLease::next_renewal() {
  const Instant now = context_.runtime.now();
  if (paused_) {
    delivered_bytes_ = 0;
    measured_at_ = now;
  } else if (now - measured_at_ >= renewal_period() * 9 / 10) {
    const double kibps = static_cast<double>(std::exchange(delivered_bytes_, 0)) / 1024 /
                         to_seconds(now - std::exchange(measured_at_, now));
    wanted_.throughput_kibps = (kibps + wanted_.throughput_kibps.value_or(kibps)) / 2;
  }
  Renewal renewal = wanted_;
  if (renewal.checkpoint && *renewal.checkpoint <= lease_.checkpoint) renewal.checkpoint.reset();
  if (adopted_) renewal.start_at.reset();
  renewal.sent_at = send_clock_();
  return renewal;
}

// The first checkpoint removes the start time from the item. A reader that has finished no batch yet still needs it to
// start again, or it would go back to the oldest record.
void HeldLease::note_stored(Lease stored) {
  if (stored.started() && !stored.start_at) stored.start_at = lease_.start_at;
  const bool has_new_orders = stored.orders != lease_.orders;
  lease_ = std::move(stored);
  if (lease_.orders.resetting) ask_to_leave(context_.runtime.now() + context_.settings.handoff_timeout);
  if (has_new_orders && on_new_orders) on_new_orders();
}

void HeldLease::lose(std::string_view why) {
  ended_ = true;
  // A Java leader moves finished leases about too, which is of no concern.
  if (adopted_ && !lease_.finished()) context_.log.warning("lost the lease of {}: {}", lease_.key, why);
}

// A failed condition need not mean a lost lease. If the item still has our tenure and our counter, the leader has begun
// or cancelled a handoff, or an operator has given an order. If its counter is one higher, our own write landed and its
// reply was lost. In both cases we go on from the stored item, and write again at once. Only a write that is known to
// have succeeded extends `valid_until_`.
void HeldLease::handle_failed_condition(std::optional<Lease> stored) {
  const bool mine = stored && stored->holder() == context_.worker_id;
  const bool same_tenure = mine && stored->tenure == wanted_.tenure;
  if (same_tenure && (stored->counter == lease_.counter || stored->counter == lease_.counter + 1)) {
    note_stored(std::move(*stored));
    renew_at_ = context_.runtime.now();
    if (lease_.in_handoff()) ask_to_leave(renew_at_ + context_.settings.handoff_timeout);
  } else if (wanted_.release || (!stored && lease_.finished())) {
    // Our own release or deletion has landed without a reply, or someone has taken a lease that we were letting go.
    ended_ = released_ = true;
  } else if (mine && adopted_ && !stored->tenure.empty() && !stored->tenure.starts_with(process_) &&
             stored->counter == lease_.counter + 1) {
    // The one write since ours was made under our worker id, but by another process. Both would read every shard.
    throw Error(Errc::conflict, fmt::format("another process is running with the worker id '{}'", context_.worker_id),
                "give each worker an id of its own");
  } else if (!stored) {
    lose("it was deleted");
  } else {
    lose(stored->holder().empty() ? "it was taken from this worker"
                                  : fmt::format("it was given to {}", stored->holder()));
  }
}

Task<RenewalResult> HeldLease::renew(const Renewal& renewal, aws::RetryPolicy retry) {
  const Instant started = context_.runtime.now();
  Result<RenewalResult> result = co_await attempt(context_.tables.leases().renew(lease_, renewal, retry));
  if (context_.metrics.wants(MetricsLevel::summary)) {
    const bool applied = result && result->outcome == WriteOutcome::applied;
    const cloudwatch::Scope scope = context_.worker_scope("RenewAllLeases");
    scope.outcome("", result.has_value(), started);
    scope.detailed().outcome("RenewLease.", applied, started);
    if (renewal.checkpoint) {
      const char* task = renewal.checkpoint == Position::shard_end() ? "ShutdownTask" : "ProcessTask";
      cloudwatch::Scope(context_.metrics, task, shard_dimensions(lease_))
          .detailed()
          .outcome("UpdateLease.", applied, started);
    }
  }
  if (!result) throw result.error();
  co_return std::move(*result);
}

Task<> HeldLease::write() {
  const Instant sent_at = context_.runtime.now();
  const uint64_t number = writes_requested_;
  const Renewal renewal = next_renewal();
  idle_until_ = Instant::min();
  check_invariant(!ended_, "nothing is written for a tenure that has ended");
  const aws::RetryPolicy once{
      .attempts = 1, .attempt_timeout = context_.settings.failover_time / 5, .deadline = valid_until_ - sent_at};
  RenewalResult result = co_await renew(renewal, once);
  if (result.outcome != WriteOutcome::applied || !result.lease)
    co_return handle_failed_condition(std::move(result.lease));
  note_stored(std::move(*result.lease));
  writes_done_ = number;
  adopted_ = true;
  ended_ = released_ = renewal.release;
  // If the tenure ran out while we waited for the reply, its reader may have seen it lost already. It must stay lost.
  if (context_.runtime.now() < valid_until_) valid_until_ = sent_at + context_.settings.failover_time;
  renew_at_ = sent_at + renewal_period();
  // An idle fleet's bill is nearly all renewals, and this makes up for its other calls. It is no more, so that three
  // renewals that each go unanswered still leave time for a fourth.
  if (sent_at - active_at_ > context_.settings.failover_time) idle_until_ = renew_at_ + renewal_period() / 14;
}

Task<> HeldLease::run_renewals() {
  check_invariant(!std::exchange(has_writer_, true), "a tenure has only one writer");
  const ScopeGuard on_exit([this] {
    ended_ = true;
    publish_state();
  });
  Runtime& runtime = context_.runtime;
  Backoff backoff(50ms, renewal_period() / 3);
  std::string failure = "this process was held up";
  while (!ended_) {
    const Instant now = runtime.now();
    const Instant leave_by = wanted_.release ? Instant::max() : leave_by_.value_or(Instant::max());
    const Instant due = std::max(renew_at_, idle_until_);
    if (now >= valid_until_) {
      lose("it could not be renewed in time: " + failure);
    } else if (now >= leave_by) {
      context_.log.warning("the handler of {} did not finish in time, so some records may be delivered again",
                           lease_.key);
      release();
    } else if (writes_done_ == writes_requested_ && now < due) {
      co_await changed().wait(std::min(due, leave_by));
    } else if (const Result<> result = co_await attempt(write())) {
      backoff.reset();
      publish_state();
    } else {
      if (is_fatal(result.error())) throw result.error();
      failure = result.error().what();
      // The pauses shrink again towards the end, so that the lease is not lost in a pause after the outage is over.
      const Duration left = valid_until_ - runtime.now();
      co_await runtime.sleep(std::min({backoff.next(runtime), std::max<Duration>(left / 2, 50ms), left}));
    }
  }
}

}  // namespace tailrace::fleet
