#include "consumer/monitoring/watchdog.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "consumer/monitoring/shard_watch.hpp"

namespace tailrace::consumer {
namespace {

using Phase = Snapshot::Phase;

constexpr Duration check_interval = 1s;

void add_usage(Snapshot& snapshot, std::string_view service, const aws::Usage& usage) {
  for (const auto& [operation, tally] : usage.requests)
    snapshot.requests.push_back({std::string(service), operation, tally.sent, tally.throttled, tally.failed});
  for (const auto& [purpose, units] : usage.capacity) snapshot.capacity.push_back({purpose, units.read, units.written});
}

std::string trouble_of(const ShardSnapshot& shard) {
  using enum ShardSnapshot::State;
  const std::string key = fleet::lease_key(shard.stream_id, shard.shard_id);
  if (shard.state == stuck) return fmt::format("the handler of {} is stuck", key);
  if (shard.state == silent) return fmt::format("nothing can be read from {}", key);
  return shard.state == short_of_memory ? fmt::format("{} is waiting for memory", key) : "";
}

}  // namespace

Task<> Watchdog::run() {
  for (;;) {
    co_await shared_.runtime.sleep(check_interval);
    for (ShardWatch* watch : shared_.watches) watch->check();
    decide_on_leases();
    post();
  }
}

void Watchdog::enter(Phase phase) {
  phase_ = phase;
  post();
}

void Watchdog::set_pauses(Pauses pauses) {
  shared_.pauses = std::move(pauses);
  for (ShardWatch* watch : shared_.watches) watch->follow_pauses();
  decide_on_leases();
}

// A worker that reads little looks idle, and the leader would give it more: first of all the lease that it gave up.
void Watchdog::decide_on_leases() {
  const Instant now = shared_.runtime.now();
  if (std::ranges::any_of(shared_.watches, [](const ShardWatch* watch) { return watch->given_up_at().has_value(); }))
    refuse_leases_until_ = now + shared_.settings.failover_time;
  subject_.source.accept_leases(!shared_.pauses.everything && now >= refuse_leases_until_);
}

void Watchdog::judge(Snapshot& snapshot) const {
  const Instant now = shared_.runtime.now();
  for (const ShardWatch* watch : shared_.watches) {
    if (now - watch->given_up_at().value_or(now) >= shared_.settings.handler_stall)
      snapshot.why_not_live = fmt::format("the handler of {} is still stuck, long after its lease went", watch->key());
  }

  std::string& why = snapshot.why_not_ready;
  if (phase_ == Phase::starting) {
    why = "it is starting";
  } else if (phase_ != Phase::running) {
    why = phase_ == Phase::stopping ? "it is stopping" : "it has stopped";
  } else if (const auto denied =
                 subject_.dynamodb.denied_call().or_else([this] { return subject_.kinesis.denied_call(); })) {
    why = *denied + " is being denied";
  } else if (const Duration outage = now - subject_.dynamodb.usage().failing_since.value_or(now);
             outage >= shared_.settings.failover_time) {
    why = fmt::format("DynamoDB has failed for {:.0f} s", to_seconds(outage));
  }
  for (const ShardSnapshot& shard : snapshot.shards) {
    if (why.empty()) why = trouble_of(shard);
  }
}

std::vector<Metric> Watchdog::collect_metrics() {
  std::vector<Metric> collected;
  try {
    if (subject_.more_metrics) collected = subject_.more_metrics();
    metrics_failing_ = false;
  } catch (const std::exception& error) {
    if (!std::exchange(metrics_failing_, true))
      shared_.log.warning("the application's own metrics are left out: {}", error.what());
  }
  return collected;
}

void Watchdog::post() {
  Snapshot snapshot{.application = subject_.application,
                    .worker_id = subject_.worker_id,
                    .phase = phase_,
                    .stats = shared_.counters.read(),
                    .record_memory_bytes = shared_.memory->used(),
                    .fleet = phase_ == Phase::starting ? std::nullopt : subject_.source.standing(),
                    .metrics = collect_metrics()};
  for (ShardWatch* watch : shared_.watches) snapshot.shards.push_back(watch->snapshot());
  std::ranges::sort(snapshot.shards, {}, [](const auto& shard) { return std::tie(shard.stream_id, shard.shard_id); });
  add_usage(snapshot, "kinesis", subject_.kinesis.usage());
  add_usage(snapshot, "dynamodb", subject_.dynamodb.usage());
  judge(snapshot);
  published_.post(std::move(snapshot), shared_.runtime.now());
}

}  // namespace tailrace::consumer
