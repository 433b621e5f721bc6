#include "consumer/monitoring/watchdog.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/request_counts.hpp"

namespace tailrace::consumer {
namespace {

using Phase = Snapshot::Phase;

constexpr Duration check_interval = 1s;

void add_usage(Snapshot& snapshot, std::string_view service, const aws::Usage& usage) {
  aws::add_request_counts(snapshot.requests, service, usage);
  for (const auto& [purpose, units] : usage.capacity) snapshot.capacity.push_back({purpose, units.read, units.written});
}

ShardSnapshot snapshot_of(HeldShard& shard) {
  const fleet::Lease& lease = shard.tenure.lease();
  return {.stream = shard.stream.name(),
          .shard_id = lease.shard_id(),
          .stream_id = lease.stream_id(),
          .state = shard.state(),
          .checkpoint = lease.checkpoint,
          .fetch_lag = shard.lag.of_fetching(),
          .checkpoint_lag = shard.lag.of_checkpoint(lease.checkpoint),
          .records_delivered = shard.records_delivered,
          .bytes_delivered = shard.bytes_delivered,
          .failing_record = shard.failing_record().transform([](const auto& record) { return record.position; })};
}

/// A bad record fails on whichever worker has its shard. If that made the worker unready, a rollout would wait for it
/// for ever, even the one that brings the cure. So failures count only if they show that this worker's handler is
/// broken.
bool fails_everywhere(const HeldShards& shards) {
  const auto is_failing = [](const HeldShard* shard) { return shard->stalls.is_handler_failing(); };
  return std::ranges::all_of(shards, is_failing) &&
         (shards.size() != 1 || !(*shards.begin())->stalls.is_failing_at_records());
}

std::string trouble_of(const HeldShard& shard, bool failures_count) {
  using enum ShardSnapshot::State;
  const ShardSnapshot::State state = shard.state();
  if (state == stuck && (failures_count || !shard.stalls.is_handler_failing()))
    return fmt::format("the handler of {} is stuck", shard.key());
  if (state == silent) return fmt::format("nothing can be read from {}", shard.key());
  return state == short_of_memory ? fmt::format("{} is waiting for memory", shard.key()) : "";
}

}  // namespace

Task<> Watchdog::run() {
  for (;;) {
    co_await context_.runtime.sleep(check_interval);
    context_.memory->check_books();
    for (HeldShard* shard : subject_.shards) check(*shard);
    decide_on_leases();
    publish();
  }
}

void Watchdog::enter(Phase phase) {
  phase_ = phase;
  publish();
}

void Watchdog::check(HeldShard& shard) {
  using enum ShardSnapshot::State;
  const Instant now = context_.runtime.now();
  shard.update_tenure();
  // Java publishes nothing for a stalled shard, which a dashboard shows as no lag at all.
  if (const std::optional<Duration> lag = shard.lag.of_stalled_delivery()) shard.metrics.note_lag(*lag);

  const ShardSnapshot::State state = shard.state();
  shard.stalls.report(state, shard.key());
  if (state == silent && now >= shard.reader.restarted_at + shard.stalls.reader_patience()) {
    context_.counters.add(&ConsumerStats::reader_restarts);
    shard.reader.restarted_at = now;
    shard.reader.restart_wanted = true;
    shard.reader.flipped.notify();
  }
  if (state == stuck && context_.settings.release_stuck_lease && !shard.given_up_at) {
    shard.given_up_at = now;
    shard.tenure.give_up("its handler is stuck");
  }
}

// A worker that is paused or stuck reads little, so it looks idle and the leader would give it more leases. The first
// would be the one that it has just given up.
void Watchdog::decide_on_leases() {
  const Instant now = context_.runtime.now();
  if (std::ranges::any_of(subject_.shards, [](const HeldShard* shard) { return shard->given_up_at.has_value(); }))
    refuse_leases_until_ = now + context_.settings.failover_time;
  subject_.allocator.accept_leases(!subject_.shards.all_paused() && now >= refuse_leases_until_);
}

void Watchdog::judge(Snapshot& snapshot) const {
  const Instant now = context_.runtime.now();
  for (const HeldShard* shard : subject_.shards) {
    if (now - shard->given_up_at.value_or(now) >= context_.settings.handler_stall)
      snapshot.why_not_live = fmt::format("the handler of {} is still stuck, long after its lease went", shard->key());
  }

  std::optional<std::string> denied = subject_.dynamodb.denied_call();
  for (const auto& [service, client] : subject_.catalog.clients()) {
    if (!denied) denied = client->denied_call();
  }
  std::string& why = snapshot.why_not_ready;
  if (phase_ == Phase::starting) {
    why = "it is starting";
  } else if (phase_ != Phase::running) {
    why = phase_ == Phase::stopping ? "it is stopping" : "it has stopped";
  } else if (denied) {
    why = *denied + " is being denied";
  } else if (const Duration outage = now - subject_.dynamodb.usage().failing_since.value_or(now);
             outage >= context_.settings.failover_time) {
    why = fmt::format("DynamoDB has failed for {:.0f} s", to_seconds(outage));
  }
  const bool failures_count = fails_everywhere(subject_.shards);
  for (const HeldShard* shard : subject_.shards) {
    if (why.empty()) why = trouble_of(*shard, failures_count);
  }
}

std::vector<Metric> Watchdog::collect_metrics() {
  std::vector<Metric> collected;
  try {
    if (subject_.more_metrics) collected = subject_.more_metrics();
    metrics_failing_ = false;
  } catch (const std::exception& error) {
    if (!std::exchange(metrics_failing_, true))
      context_.log.warning("the application's own metrics are left out: {}", error.what());
  }
  return collected;
}

void Watchdog::publish() {
  Snapshot snapshot{.application = subject_.application,
                    .worker_id = subject_.worker_id,
                    .phase = phase_,
                    .stats = context_.counters.read(),
                    .record_memory_bytes = context_.memory->used(),
                    .fleet = phase_ == Phase::starting ? std::nullopt : subject_.allocator.snapshot(),
                    .metrics = collect_metrics()};
  for (HeldShard* shard : subject_.shards) snapshot.shards.push_back(snapshot_of(*shard));
  std::ranges::sort(snapshot.shards, {}, [](const auto& shard) { return std::tie(shard.stream_id, shard.shard_id); });
  for (const auto& [service, client] : subject_.catalog.clients()) add_usage(snapshot, service, client->usage());
  add_usage(snapshot, "dynamodb", subject_.dynamodb.usage());
  judge(snapshot);
  subject_.published.post(std::move(snapshot), context_.runtime.now());
}

}  // namespace tailrace::consumer
