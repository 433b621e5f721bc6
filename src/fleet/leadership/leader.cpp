#include "fleet/leadership/leader.hpp"

#include <algorithm>
#include <memory>

#include "base/runtime/task_group.hpp"
#include "fleet/capacity_watch.hpp"
#include "fleet/leadership/fleet_observer.hpp"
#include "fleet/leadership/quiet.hpp"
#include "fleet/lineage/stream_sync.hpp"
#include "fleet/migration/table_migrator.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {
namespace {

constexpr size_t concurrent_moves = 32;
constexpr int failed_cycles_before_resigning = 5;
/// As in KCL.
constexpr auto report_lifetime = 24h;
/// A larger table is scanned less often: the interval is multiplied by its thousands of items, up to ten times.
constexpr size_t items_per_interval = 1000;

/// One term as leader.
///
/// The lock can be lost during any `co_await`, and a write that was sent before can land under the next leader. So each
/// move checks the lock just before it is sent, and is conditional on the lease's owners being as they were scanned.
class Leader {
 public:
  Leader(const Context& context, Election& election, const std::optional<LockSighting>& expired, LeaseHolder& holder)
      : context_(context),
        election_(election),
        holder_(holder),
        observer_(context.settings, expired, context.worker_id),
        stream_sync_(context, context.settings.track_stream_info),
        migrator_(context.tables, context.settings, context.worker_id, context.metrics, context.log),
        scope_(context.metrics, "LeaseAssignmentManager"),
        changed_(context.runtime),
        last_event_at_(context.runtime.now()) {}

  // These are two tasks, so that a slow listing of the shards never holds up a failover.
  Task<> lead() { return race(context_.runtime, assign_leases(), sync_shards()); }

 private:
  Task<> assign_leases() {
    for (int failures = 0; failures < failed_cycles_before_resigning;) {
      const Instant started = context_.runtime.now();
      rescan_wanted_ = false;
      failures =
          co_await try_step(context_.log, "scan the lease table", scope_.measure("", cycle())) ? 0 : failures + 1;
      if (failures > 0) note_event();
      if (may_be_quiet()) set_quiet(true);

      const size_t items = table_ ? table_->leases.size() + table_->workers.size() : 0;
      const Duration interval = context_.settings.assignment_interval *
                                std::clamp<int64_t>(static_cast<int64_t>(items / items_per_interval), 1, 10);
      Instant next = started + (quiet_ ? quiet_interval(interval, context_.settings) : interval);
      if (failures == 0) next = std::clamp(observer_.next_expiry(), started + interval / 4, next);
      co_await changed_.until([this] { return rescan_wanted_; }, next);
      if (context_.tables.pace().stretch > 1) co_await sleep_for_pace(context_, started, &Pace::scans);
    }
    scope_.count("ForceLeaderRelease", 1);
  }

  void set_quiet(bool quiet) {
    if (std::exchange(quiet_, quiet) && !quiet) {
      all_alert_at_ = context_.runtime.now() + quiet_interval(context_.settings.discovery_interval, context_.settings);
    }
    election_.announce_quiet(quiet);
  }

  void note_event() {
    last_event_at_ = context_.runtime.now();
    set_quiet(false);
  }

  /// A table with limits has a pace of its own, and the move to one table takes its steps on what the scans show.
  bool may_be_quiet() const {
    return context_.runtime.now() >= last_event_at_ + time_until_quiet(context_.settings) &&
           context_.tables.is_single() && !context_.tables.pacer().capacity().limits_anything();
  }

  /// A quiet leader's scan is eventually consistent, for half the price. It is kept only if it shows nothing new.
  Task<TableContents> scan() {
    constexpr aws::RetryPolicy retry{.attempts = 3, .attempt_timeout = 3s};
    if (!may_be_quiet()) set_quiet(false);
    if (quiet_) {
      TableContents table = co_await context_.tables.scan_now(retry, dynamodb::Consistency::eventual);
      if (quiet_ && differ_only_in_progress(*table_, table)) co_return table;
      note_event();
    }
    TableContents table = co_await context_.tables.scan_now(retry);
    if (!table_ || !differ_only_in_progress(*table_, table)) note_event();
    co_return table;
  }

  Task<> cycle() {
    const Instant started = context_.runtime.now();
    table_ = std::make_shared<TableContents>(co_await scan());
    const bool may_be_stale = quiet_;
    scope_.detailed().time("LeaseAndWorkerMetricsLoad.Time", context_.runtime.now() - started);
    changed_.notify();
    for (const auto& [key, problem] : table_->malformed) {
      if (logged_malformed_.insert(key).second) context_.log.error("nobody can use this item: {}", problem);
    }

    // A slowed worker takes longer to find a new lease. Allow twice our own delay, since each worker sets its pace from
    // its own census, which may be older than ours.
    observer_.allow_for_discovery(2 * (context_.tables.pace().discovery - context_.settings.discovery_interval));
    FleetView fleet = observer_.observe(*table_, context_.runtime.now(), context_.service_time());
    const std::set<std::string> unverified = stream_sync_.unverified(*table_);
    std::erase_if(fleet.leases, [&](const LeaseView& lease) {
      return unverified.contains(lease.key) || table_->find_lease(lease.key)->orders.resetting;
    });
    std::vector<Move> moves = plan_moves(fleet, context_.settings);
    // The workers that have let go of leases for a reset only seem to have too few.
    if (table_->is_being_reset()) std::erase_if(moves, [](const Move& move) { return is_graceful(move.why); });
    if (!moves.empty() || expects_moves(fleet)) note_event();
    if (may_be_stale && !quiet_) {
      rescan_wanted_ = true;
      co_return;
    }
    // A shard would stand still after its handoff if the receiver had yet to hear that the quiet is over.
    if (context_.runtime.now() < all_alert_at_)
      std::erase_if(moves, [](const Move& move) { return is_graceful(move.why); });
    publish(fleet, moves);
    const auto apply_one = [this](const Move& move) -> Task<> {
      co_await try_step(context_.log, "move a lease", apply(move));
    };
    co_await for_each_concurrently(context_.runtime, moves, concurrent_moves, apply_one);
    co_await try_step(context_.log, "delete a stale worker's report", delete_stale_reports());
    if (election_.leading()) co_await migrator_.step(*table_, context_.service_time());
  }

  Task<> apply(Move move) {
    if (!election_.leading()) co_return;
    LeaseStore& store = context_.tables.leases();
    const Lease& lease = *table_->find_lease(move.key);
    const bool graceful = is_graceful(move.why);
    Task<WriteOutcome> write = graceful                                  ? store.begin_handoff(lease, move.to)
                               : move.why == MoveReason::handoff_overdue ? store.assign_by_force(lease, move.to)
                                                                         : store.assign_if_silent(lease, move.to);
    const bool applied = co_await write == WriteOutcome::applied;
    scope_.detailed().count("FailedAssignmentCount", !applied);
    if (!applied) co_return;
    observer_.note_move(move, context_.runtime.now());
    context_.log.info("{} goes {}to {}: {}", move.key, move.from.empty() ? "" : "from " + move.from + " ", move.to,
                      describe(move.why));
    if (!graceful && move.to == context_.worker_id) holder_.offer(move.key);
  }

  void publish(const FleetView& fleet, const std::vector<Move>& moves) const {
    if (!context_.metrics.wants(MetricsLevel::summary)) return;
    const auto free = std::ranges::count_if(
        fleet.leases, [](const LeaseView& lease) { return lease.free && !lease.waits_for_parent; });
    const auto handoffs = std::ranges::count_if(moves, [](const Move& move) { return is_graceful(move.why); });
    scope_.count("TotalLeases", fleet.leases.size());
    scope_.count("NumWorkers", fleet.candidates.size());
    scope_.count("NumWorkersWithFailingWorkerMetric",
                 std::ranges::count(table_->workers, false, &WorkerReport::takes_leases));
    scope_.count("ExpiredLeases", free);
    scope_.count("LeaseSpillover", std::max<int64_t>(0, free - (std::ssize(moves) - handoffs)));
    scope_.count("NumOfLeasesReassignment", handoffs);
    scope_.count("LeaseDeserializationFailureCount", table_->malformed.size());
  }

  Task<> delete_stale_reports() {
    const int64_t oldest = epoch_millis(context_.service_time() - report_lifetime) / 1000;
    const auto stale = std::ranges::find_if(
        table_->workers, [&](const WorkerReport& report) { return report.time > 0 && report.time < oldest; });
    if (stale == table_->workers.end()) co_return;
    CoordinatorStore& home = stale->legacy ? context_.tables.in_metrics_table() : context_.tables.in_lease_table();
    co_await home.delete_report(*stale, {.attempts = 1, .attempt_timeout = 1s});
  }

  Task<> sync_shards() {
    const cloudwatch::Scope scope(context_.metrics, "ShardSyncTask");
    for (std::shared_ptr<const TableContents> synced;;) {
      co_await changed_.until([&] { return table_ != synced; });
      synced = table_;
      if (!election_.leading()) continue;
      const auto outcome =
          co_await try_step(context_.log, "sync the shards", scope.measure("", stream_sync_.step(*synced)));
      if (!outcome || outcome->ready_to_assign == 0) continue;
      note_event();
      rescan_wanted_ = true;
      changed_.notify();
    }
  }

  const Context& context_;
  Election& election_;
  LeaseHolder& holder_;
  FleetObserver observer_;
  StreamSync stream_sync_;
  TableMigrator migrator_;
  cloudwatch::Scope scope_;
  /// The latest scan. It is shared because a shard sync may still be using it when the next one arrives.
  std::shared_ptr<const TableContents> table_;
  bool rescan_wanted_ = false;
  Signal changed_;
  bool quiet_ = false;
  Instant last_event_at_;
  /// By then every worker has read the lock since the last quiet spell.
  Instant all_alert_at_ = Instant::min();
  std::set<std::string> logged_malformed_;
};

}  // namespace

Task<> lead_fleet(const Context& context, Election& election, std::optional<LockSighting> expired,
                  LeaseHolder& holder) {
  Leader leader(context, election, expired, holder);
  co_await leader.lead();
}

}  // namespace tailrace::fleet
