#include "fleet/fleet_member.hpp"

#include "fleet/admission.hpp"
#include "fleet/kcl2/lease_taker.hpp"
#include "fleet/leadership/leader.hpp"
#include "fleet/lineage/lineage.hpp"
#include "fleet/store/schema.hpp"

namespace tailrace::fleet {
namespace {

constexpr Duration clean_up_limit = 3s;

/// On the way out nothing is worth stopping for: whatever is left behind expires.
Task<> best_effort(const Logger& log, std::string_view what, Task<> step) {
  const Result<> result = co_await attempt(std::move(step));
  if (result) co_return;
  if (result.error().code() == Errc::access_denied)
    co_return log.warning("could not {}: {}", what, result.error().what());
  log.debug("could not {}: {}", what, result.error().what());
}

}  // namespace

FleetMember::FleetMember(const Context& context, ReadShard read_shard, TaskGroup::FailureHandler on_failure)
    : context_(context),
      reporter_(context_),
      election_(context_),
      holder_(context_, {std::move(read_shard),
                         [this] {
                           ++leases_lost_;
                           reporter_.hurry();
                         },
                         std::move(on_failure)}) {
  check_worker_id(context.worker_id, context.streams.many() ? "" : context.streams.at("").name());
}

Task<> FleetMember::join() {
  co_await context_.streams.identify_all();
  version_ = co_await enter_table(context_);
  if (has_reports(version_)) co_await reporter_.report();
}

Task<> FleetMember::lead_when_elected() {
  for (;;) {
    Leader leader(context_, election_, co_await election_.win(),
                  [this](const std::string& key) { holder_.offer(key); });
    context_.log.info("{} now leads the fleet", context_.worker_id);
    co_await race(context_.runtime, election_.hold(), leader.lead());
    context_.log.info("{} no longer leads the fleet", context_.worker_id);
    if (!election_.leading()) continue;
    co_await try_step(context_.log, "give up the leader lock", election_.resign());
    co_await context_.runtime.sleep(context_.settings.lock_duration);
  }
}

Task<> FleetMember::do_duties() {
  LeaseTaker taker(context_, reporter_, [this](const std::string& key) { holder_.offer(key); });
  TaskGroup duties(context_.runtime);
  if (has_reports(version_)) duties.spawn(reporter_.run());
  if (has_assigning_leader(version_)) {
    duties.spawn(holder_.discover());
    duties.spawn(lead_when_elected());
  } else {
    duties.spawn(taker.run());
  }
  co_await duties.join();
}

Task<> FleetMember::refresh_version() {
  const std::optional<VersionMigration> stored = co_await context_.tables.read_version();
  // Outside a rollback, an item that is missing is only on its way between two tables.
  if (!stored && version_ != ClientVersion::rolled_back) co_return;
  const ClientVersion version = stored ? stored->state : ClientVersion::init;
  if (version == version_) co_return;
  if (has_reports(version)) co_await ensure_owner_index(context_.tables.in_lease_table().table());
  context_.log.info("the client version is now {}", name_of(version));
  version_ = version;
}

std::optional<FleetSnapshot> FleetMember::standing() const {
  return FleetSnapshot{.leader = election_.leading(),
                       .leases = holder_.count_held(),
                       .leases_lost = leases_lost_,
                       .table_migration = std::string(name_of(context_.tables.stored_status())),
                       .client_version = std::string(name_of(version_))};
}

void FleetMember::publish_state() {
  const cloudwatch::Scope renewals(context_.metrics, "RenewAllLeases", {{"WorkerIdentifier", context_.worker_id}});
  renewals.count("CurrentLeases", holder_.count_held());
  renewals.count("LostLeases", leases_lost_ - std::exchange(losses_published_, leases_lost_));
  cloudwatch::Scope(context_.metrics, "Migration")
      .count(has_assigning_leader(version_) ? "CurrentState:3xWorker" : "CurrentState:2xCompatibleWorker", 1);
  if (!has_assigning_leader(version_)) return;
  const cloudwatch::Scope decider = cloudwatch::Scope(context_.metrics, "LeaderDecider").detailed();
  decider.count("LeaderDecider:IsLeader", election_.leading());
  decider.count("DynamoDBLockBasedLeaderDecider", 1);
}

Task<> FleetMember::until_duties_change() {
  const auto duties = [this] { return std::pair(has_reports(version_), has_assigning_leader(version_)); };
  const cloudwatch::Scope table_migration(context_.metrics, "TableMigration");
  for (const auto before = duties(); duties() == before;) {
    co_await context_.runtime.sleep(context_.settings.failover_time / 3);
    publish_state();
    if (!context_.tables.is_single()) {
      const Instant started = context_.runtime.now();
      const Result<> read = co_await attempt(context_.tables.refresh_layout());
      if (!read) context_.log.warning("could not read the migration's status: {}", read.error().what());
      table_migration.count("ReadFault", !read);
      table_migration.time("Time", context_.runtime.now() - started);
    }
    reporter_.follow_layout();
    if (version_ == ClientVersion::final) continue;
    const bool read = co_await try_step(context_.log, "read the client version", refresh_version());
    cloudwatch::Scope(context_.metrics, "Migration").count("Fault", !read);
  }
}

// The leases stay in hand throughout: only the way in which they are shared changes.
Task<> FleetMember::run() {
  for (;;) {
    co_await race(context_.runtime, do_duties(), until_duties_change());
    co_await best_effort(context_.log, "give up the leader lock", election_.resign());
    if (!has_reports(version_))
      co_await best_effort(context_.log, "withdraw this worker's report", reporter_.withdraw());
    reporter_.hurry();
  }
}

Task<> FleetMember::clear_traces() {
  // While a lease names this worker, its report is what tells the leader not to wait for it.
  if (co_await holder_.refuse_remaining()) co_await reporter_.withdraw();
}

Task<> FleetMember::leave(Duration grace) {
  Runtime& runtime = context_.runtime;
  const Instant deadline = runtime.now() + grace;
  // In this order, so that the leases find a leader who will not give them back.
  if (has_reports(version_)) co_await best_effort(context_.log, "announce the stop", reporter_.announce_stop());
  co_await best_effort(context_.log, "give up the leader lock", election_.resign());
  co_await holder_.release_all(deadline);
  co_await race(runtime, best_effort(context_.log, "leave the table tidy", clear_traces()),
                runtime.sleep(clean_up_limit));
}

Task<bool> FleetMember::has_nothing_but(std::set<std::string> shards) {
  const TableContents table = co_await context_.tables.scan();
  bool settled = true;
  for (const Lease& lease : table.leases) {
    auto& [holder, counter] = first_seen_[lease.key];
    if (std::exchange(holder, lease.holder()) != lease.holder()) counter = lease.counter;
    const bool with_live_peer = lease.owner != context_.worker_id && holder != context_.worker_id &&
                                lease.counter != counter && !holder.empty();
    settled &= lease.finished() || shards.contains(lease.key) || with_live_peer;
  }
  if (!settled) co_return false;
  const std::vector<Streams::Listed> streams = context_.streams.wanted();
  for (const Streams::Listed& stream : streams) {
    const std::vector<source::Shard> listing = co_await context_.streams.list_shards(stream.id);
    if (!shards_needing_leases(listing, table).empty()) co_return false;
    const std::set<std::string> wrongly_ended = ended_while_open(listing, table);
    if (wrongly_ended.empty()) continue;
    if (!std::exchange(told_of_wrong_end_, true)) {
      context_.log.warning("{} is open, but its lease is finished: waiting for a Tailrace leader to reopen it",
                           *wrongly_ended.begin());
    }
    co_return false;
  }
  co_return true;
}

}  // namespace tailrace::fleet
