#include "coordination/fleet_member.hpp"

#include "coordination/admission.hpp"
#include "coordination/leader.hpp"
#include "coordination/lineage.hpp"

namespace tailrace::coordination {
namespace {

constexpr Duration clean_up_limit = 3s;

/// On the way out nothing is worth stopping for: whatever is left behind expires.
Task<> best_effort(const Logger& log, std::string_view what, Task<> step) {
  if (const Result<> result = co_await attempt(std::move(step)); !result)
    log.debug("could not {}: {}", what, result.error().what());
}

}  // namespace

FleetMember::FleetMember(const Context& context, ReadShard read_shard, TaskGroup::FailureHandler on_failure)
    : context_(context),
      reporter_(context_),
      election_(context_),
      holder_(context_, {std::move(read_shard), [this] { reporter_.hurry(); }, std::move(on_failure)}) {
  check_worker_id(context.worker_id, context.stream.name());
}

Task<> FleetMember::join() {
  const Instant launch = context_.runtime.now();
  const kinesis::StreamSummary stream = co_await context_.stream.describe();
  const auto since_launch = std::chrono::ceil<std::chrono::milliseconds>(context_.runtime.now() - launch);
  co_await enter_table(context_, stream, context_.service_time() - since_launch);
  co_await reporter_.report();
}

Task<> FleetMember::lead_when_elected() {
  for (;;) {
    Leader leader(context_, election_, co_await election_.win(),
                  [this](const std::string& key) { holder_.offer(key); });
    context_.log.info("{} now leads the fleet", context_.worker_id);
    co_await race(context_.runtime, election_.hold(), leader.lead());
    context_.log.warning("{} no longer leads the fleet", context_.worker_id);
    if (!election_.leading()) continue;
    co_await try_step(context_.log, "give up the leader lock", election_.resign());
    co_await context_.runtime.sleep(context_.settings.lock_duration);
  }
}

Task<> FleetMember::run() {
  TaskGroup duties(context_.runtime);
  duties.spawn(reporter_.run());
  duties.spawn(holder_.discover());
  duties.spawn(lead_when_elected());
  co_await duties.join();
}

Task<> FleetMember::clear_traces() {
  // While a lease names this worker, its item is what tells the leader not to wait for it.
  if (co_await holder_.refuse_remaining()) co_await reporter_.withdraw();
}

Task<> FleetMember::leave(Duration grace) {
  Runtime& runtime = context_.runtime;
  const Instant deadline = runtime.now() + grace;
  // In this order, so that the leases find a leader who will not give them back.
  co_await best_effort(context_.log, "announce the stop", reporter_.announce_stop());
  co_await best_effort(context_.log, "give up the leader lock", election_.resign());
  co_await holder_.release_all(deadline);
  co_await race(runtime, best_effort(context_.log, "leave the table tidy", clear_traces()),
                runtime.sleep(clean_up_limit));
}

Task<bool> FleetMember::has_nothing_but(std::set<std::string> shards) {
  const metadata::TableContents table = co_await context_.tables.scan();
  bool settled = !table.leases.empty();
  for (const metadata::Lease& lease : table.leases) {
    auto& [holder, counter] = first_seen_[lease.key];
    if (std::exchange(holder, lease.holder()) != lease.holder()) counter = lease.counter;
    const bool with_live_peer = lease.owner != context_.worker_id && holder != context_.worker_id &&
                                lease.counter != counter && !holder.empty();
    settled &= lease.finished() || shards.contains(lease.key) || with_live_peer;
  }
  if (!settled) co_return false;
  const std::vector<kinesis::Shard> listing = co_await context_.stream.list_shards();
  co_return shards_needing_leases(listing, table).empty();
}

}  // namespace tailrace::coordination
