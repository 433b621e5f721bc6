#include "fleet/kcl2/lease_taker.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/runtime/task_group.hpp"
#include "fleet/capacity_watch.hpp"
#include "fleet/kcl2/rules.hpp"
#include "fleet/kcl2/upgrader.hpp"
#include "fleet/lineage/stream_sync.hpp"
#include "fleet/try_step.hpp"

namespace tailrace::fleet {
namespace {

class LeaseTaker {
 public:
  LeaseTaker(const Context& context, const WorkerMetricsReporter& reporter, LeaseHolder& holder)
      : context_(context), reporter_(reporter), holder_(holder), scope_(context.worker_scope("TakeLeases")) {}

  // If the table's capacity allows, we scan four times as often as Java, and so notice a dead worker sooner. We steal
  // from live workers only as often as Java does.
  Task<> run() {
    Runtime& runtime = context_.runtime;
    const Duration usual = context_.settings.failover_time / 2;
    for (;;) {
      co_await try_step(context_.log, "take leases", scope_.measure("", round()));
      if (std::exchange(created_leases_, false)) continue;
      const Instant ended = runtime.now();
      co_await runtime.sleep(runtime.random_between(usual * 9 / 10, usual));
      if (context_.tables.pace().slowed()) co_await sleep_for_pace(context_, ended, &Pace::scans);
      // The other workers divide the read capacity among those that their scans show. A worker with no lease and no
      // report has no share, so it reads no faster than Java.
      if (!shows_in_table_ && context_.tables.pacer().capacity().limits_anything())
        co_await runtime.sleep(ended + 2 * context_.settings.failover_time - runtime.now());
    }
  }

 private:
  /// A lease's counter, and when this worker first saw it with that value.
  struct Sighting {
    int64_t counter = 0;
    Instant since{};
  };
  struct Leadership {
    StreamSync stream_sync;
    Upgrader upgrader;
  };

  Task<> round() {
    const cloudwatch::Scope detail = scope_.detailed();
    const TableContents table = co_await detail.measure("ListLeases.", context_.tables.scan_now());
    co_await take_leases(table);
    co_await lead_if_picked(table);
  }

  std::vector<TakeView> observe(const TableContents& table) {
    const Instant now = context_.runtime.now();
    std::map<std::string, Sighting> sightings;
    std::vector<TakeView> views;
    for (const Lease& lease : table.leases) {
      if (lease.orders.resetting) continue;
      const auto before = sightings_.find(lease.key);
      const bool still = before != sightings_.end() && before->second.counter == lease.counter;
      const Sighting& sighting = sightings[lease.key] = still ? before->second : Sighting{lease.counter, now};
      views.push_back({lease.key, lease.holder(), now - sighting.since});
      std::swap(views.back(), views[context_.runtime.random() % views.size()]);
    }
    sightings_ = std::move(sightings);
    return views;
  }

  Task<> take_leases(const TableContents& table) {
    const Settings& settings = context_.settings;
    const std::vector<TakeView> views = observe(table);
    const bool may_steal = context_.runtime.now() >= steal_at_ && !table.is_being_reset();
    std::set<std::string_view> workers{context_.worker_id};
    size_t expired = 0;
    for (const TakeView& view : views) {
      if (view.owner == context_.worker_id) holder_.offer(view.key);
      if (view.is_available(settings)) {
        ++expired;
      } else {
        workers.insert(view.owner);
      }
    }

    std::vector<Move> takes;
    if (reporter_.accepts_leases()) takes = plan_takes(views, context_.worker_id, may_steal, settings);
    const cloudwatch::Scope detail = scope_.detailed();
    size_t taken = 0;
    for (const Move& take : takes) {
      const Lease& lease = *table.find_lease(take.key);
      const WriteOutcome outcome =
          co_await detail.measure("TakeLease.", context_.tables.leases().assign_if_silent(lease, context_.worker_id));
      if (outcome != WriteOutcome::applied) continue;
      context_.log.info("took {}{}: {}", take.key, take.from.empty() ? "" : " from " + take.from, describe(take.why));
      steal_at_ = context_.runtime.now() + 2 * settings.failover_time;
      holder_.offer(take.key);
      ++taken;
    }
    shows_in_table_ = taken > 0 || table.find_worker(context_.worker_id) != nullptr ||
                      std::ranges::contains(views, context_.worker_id, &TakeView::owner);
    scope_.count("TakenLeases", taken);
    scope_.count("UntakenLeases", takes.size() - taken);
    scope_.count("ExpiredLeases", expired);
    scope_.count("VeryOldLeases",
                 std::ranges::count_if(views, [&](const TakeView& view) { return view.is_very_old(settings); }));
    scope_.count("NumWorkers", workers.size());
    detail.count("LeasesToTake", takes.size());
    detail.count("TotalLeases", views.size());
  }

  Task<> lead_if_picked(const TableContents& table) {
    const std::string leader = shuffle_leader({std::from_range, table.leases | std::views::transform(&Lease::owner)});
    const bool leading = leader.empty() || leader == context_.worker_id;
    const cloudwatch::Scope decider = cloudwatch::Scope(context_.metrics, "LeaderDecider").detailed();
    decider.count("LeaderDecider:IsLeader", leading);
    decider.count("DeterministicShuffleShardSyncLeaderDecider", 1);
    if (!leading) co_return leadership_.reset();

    // A stream info item would break every KCL 2.x worker, which takes each item of the table for a lease.
    if (!leadership_) leadership_.emplace(StreamSync(context_, /*stores_stream_info=*/false), Upgrader(context_));
    created_leases_ = (co_await leadership_->stream_sync.step(table)).ready_to_assign > 0;
    co_await leadership_->upgrader.step(table);
  }

  const Context& context_;
  const WorkerMetricsReporter& reporter_;
  LeaseHolder& holder_;
  cloudwatch::Scope scope_;
  std::map<std::string, Sighting> sightings_;
  Instant steal_at_{};
  bool created_leases_ = false;
  bool shows_in_table_ = false;
  std::optional<Leadership> leadership_;
};

}  // namespace

Task<> run_lease_taker(const Context& context, const WorkerMetricsReporter& reporter, LeaseHolder& holder) {
  LeaseTaker taker(context, reporter, holder);
  CapacityWatch capacity_watch(context);
  co_await race(context.runtime, taker.run(), capacity_watch.run(/*has_assigning_leader=*/false));
}

}  // namespace tailrace::fleet
