#include "fleet/fleet_member.hpp"

#include "fleet/admission.hpp"
#include "fleet/kcl2/lease_taker.hpp"
#include "fleet/kcl2/upgrader.hpp"
#include "fleet/leadership/leader.hpp"
#include "fleet/lineage/lineage.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {
namespace {

constexpr Duration clean_up_limit = 3s;

}  // namespace

FleetMember::FleetMember(const Context& context, ReadShard read_shard, TaskGroup::FailureHandler on_failure)
    : context_(context),
      reporter_(context_),
      election_(context_, [this](bool quiet) { finder_.set_quiet(quiet); }),
      holder_(
          context_, std::move(read_shard), std::move(on_failure),
          [this] {
            // The leader may now take this worker for dead, until it sees a new report.
            ++leases_lost_;
            reporter_.report_soon();
          },
          [this] { return election_.send_time(); }) {
  check_worker_id(context.worker_id, context.streams.is_multi_stream() ? "" : context.streams.at("").name());
}

Task<> FleetMember::join() {
  co_await context_.streams.identify_all();
  version_ = co_await enter_table(context_);
  if (has_reports(version_)) co_await reporter_.report();
}

Task<> FleetMember::lead_when_elected() {
  for (;;) {
    const std::optional<LockSighting> expired = co_await election_.win();
    context_.log.info("{} now leads the fleet", context_.worker_id);
    co_await race(context_.runtime, election_.hold(), lead_fleet(context_, election_, expired, holder_));
    context_.log.info("{} no longer leads the fleet", context_.worker_id);
    if (!election_.leading()) continue;
    // It still has the lock, so it has stopped because it cannot scan. Stay away while another worker tries.
    co_await try_step(context_.log, "give up the leader lock", election_.resign());
    co_await context_.runtime.sleep(context_.settings.lock_duration);
  }
}

Task<> FleetMember::run_protocol() {
  TaskGroup loops(context_.runtime);
  if (has_reports(version_)) loops.spawn(reporter_.run());
  if (has_assigning_leader(version_)) {
    loops.spawn(finder_.run());
    loops.spawn(lead_when_elected());
  } else {
    loops.spawn(run_lease_taker(context_, reporter_, holder_));
  }
  co_await loops.join();
}

std::optional<FleetSnapshot> FleetMember::snapshot() const {
  return FleetSnapshot{.leader = election_.leading(),
                       .leases = holder_.count_held(),
                       .leases_lost = leases_lost_,
                       .table_migration = std::string(name_of(context_.tables.stored_status())),
                       .client_version = std::string(name_of(version_))};
}

void FleetMember::publish_state() {
  const cloudwatch::Scope renewals = context_.worker_scope("RenewAllLeases");
  renewals.count("CurrentLeases", holder_.count_held());
  renewals.count("LostLeases", leases_lost_ - std::exchange(losses_published_, leases_lost_));
  cloudwatch::Scope(context_.metrics, "Migration")
      .count(has_assigning_leader(version_) ? "CurrentState:3xWorker" : "CurrentState:2xCompatibleWorker", 1);
  if (!has_assigning_leader(version_)) return;
  const cloudwatch::Scope decider = cloudwatch::Scope(context_.metrics, "LeaderDecider").detailed();
  decider.count("LeaderDecider:IsLeader", election_.leading());
  decider.count("DynamoDBLockBasedLeaderDecider", 1);
}

Task<> FleetMember::until_protocol_changes() {
  const auto protocol = [this] { return std::pair(has_reports(version_), has_assigning_leader(version_)); };
  const cloudwatch::Scope table_migration(context_.metrics, "TableMigration");
  for (const auto before = protocol(); protocol() == before;) {
    co_await context_.runtime.sleep(context_.settings.failover_time / 3);
    publish_state();
    if (!context_.tables.is_single()) {
      const Instant started = context_.runtime.now();
      const Result<> read = co_await attempt(context_.tables.refresh_layout());
      if (!read) context_.log.warning("could not read the migration's status: {}", read.error().what());
      table_migration.count("ReadFault", !read);
      table_migration.time("Time", context_.runtime.now() - started);
    }
    reporter_.note_layout_read();
    version_ = co_await poll_client_version(context_, version_);
  }
}

// As in Java, a worker keeps its leases when the client version changes. Only how it gets new ones is different.
Task<> FleetMember::run() {
  for (;;) {
    co_await race(context_.runtime, run_protocol(), until_protocol_changes());
    co_await best_effort(context_.log, "give up the leader lock", election_.resign());
    if (!has_reports(version_))
      co_await best_effort(context_.log, "withdraw this worker's report", reporter_.withdraw());
    reporter_.report_soon();
  }
}

Task<> FleetMember::remove_from_table() {
  // The report says that this worker has stopped, which lets our leader reassign its leases without waiting for them to
  // expire. So it stays for as long as any lease names this worker.
  if (co_await holder_.free_remaining() == LeaseHolder::Remaining::none) co_await reporter_.withdraw();
}

Task<> FleetMember::leave(Duration grace) {
  Runtime& runtime = context_.runtime;
  const Instant deadline = runtime.now() + grace;
  // The order matters. Once the stop is announced no leader gives the leases back to this worker, and once the lock is
  // free another worker can assign them. Any step may fail, since what is left behind expires.
  if (has_reports(version_)) co_await best_effort(context_.log, "announce the stop", reporter_.announce_stop());
  co_await best_effort(context_.log, "give up the leader lock", election_.resign());
  co_await holder_.release_all(deadline);
  const auto clean_up = [this]() -> Task<> {
    co_await best_effort(context_.log, "leave the table tidy", remove_from_table());
  };
  co_await race(runtime, clean_up(), runtime.sleep(clean_up_limit));
}

// A lease that names another worker proves nothing, since that worker may be dead and the lease about to come here. It
// counts only once its counter has been seen to move.
Task<bool> FleetMember::is_done_except_for(std::set<std::string> shards) {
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
    const TableContents part = table.of_stream(stream.id);
    const std::vector<source::Shard> listing = co_await context_.streams.list_lineage(stream.id, part.leases);
    if (!shards_needing_leases(listing, table).empty()) co_return false;
    const std::set<std::string> wrongly_ended = ended_while_open(listing, table);
    if (wrongly_ended.empty()) continue;
    if (!std::exchange(logged_wrong_end_, true)) {
      context_.log.warning("{} is open, but its lease is finished: waiting for a Tailrace leader to reopen it",
                           *wrongly_ended.begin());
    }
    co_return false;
  }
  co_return true;
}

}  // namespace tailrace::fleet
