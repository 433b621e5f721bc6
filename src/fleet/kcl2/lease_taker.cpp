#include "fleet/kcl2/lease_taker.hpp"

#include <algorithm>
#include <set>

#include "base/runtime/task_group.hpp"
#include "fleet/leadership/assignment.hpp"

namespace tailrace::fleet {

namespace {

Why reason_to_take(const TakeView& view, Duration failover_time) {
  if (view.owner.empty()) return Why::unowned;
  return view.silence > failover_time ? Why::expired : Why::balance;
}

}  // namespace

LeaseTaker::LeaseTaker(const Context& context, const Reporter& reporter, std::function<void(const std::string&)> offer)
    : context_(context),
      reporter_(reporter),
      offer_(std::move(offer)),
      scope_(context.metrics, "TakeLeases", {{"WorkerIdentifier", context.worker_id}}),
      capacity_watch_(context) {}

Task<> LeaseTaker::run() { return race(context_.runtime, keep_taking(), capacity_watch_.run(false)); }

// Four times as often as Java, if the table allows, which notices a dead worker sooner. Stealing keeps to Java's pace.
Task<> LeaseTaker::keep_taking() {
  Runtime& runtime = context_.runtime;
  const Duration usual = context_.settings.failover_time / 2;
  for (;;) {
    co_await try_step(context_.log, "take leases", scope_.measure("", round()));
    if (std::exchange(created_leases_, false)) continue;
    const Instant ended = runtime.now();
    co_await runtime.sleep(runtime.random_between(usual * 9 / 10, usual));
    if (context_.tables.pace().slowed()) co_await sleep_for_pace(context_, ended, &Pace::scans);
    // The others leave no room for a worker that their scans do not show, so it reads no faster than Java.
    if (!shows_in_table_ && context_.tables.pacer().capacity().limits_anything())
      co_await runtime.sleep(ended + 2 * context_.settings.failover_time - runtime.now());
  }
}

Task<> LeaseTaker::round() {
  const cloudwatch::Scope detail = scope_.detailed();
  const TableContents table = co_await detail.measure("ListLeases.", context_.tables.scan_now());
  co_await take_leases(table);
  co_await lead(table);
}

std::vector<TakeView> LeaseTaker::observe(const TableContents& table) {
  const Instant now = context_.runtime.now();
  std::map<std::string, Sighting> sightings;
  std::vector<TakeView> views;
  for (const Lease& lease : table.leases) {
    const auto before = sightings_.find(lease.key);
    const bool still = before != sightings_.end() && before->second.counter == lease.counter;
    const Sighting& sighting = sightings[lease.key] = still ? before->second : Sighting{lease.counter, now};
    views.push_back({lease.key, lease.holder(), now - sighting.since});
    std::swap(views.back(), views[context_.runtime.random() % views.size()]);
  }
  sightings_ = std::move(sightings);
  return views;
}

Task<> LeaseTaker::take_leases(const TableContents& table) {
  const Settings& settings = context_.settings;
  const std::vector<TakeView> views = observe(table);
  const bool may_steal = context_.runtime.now() >= steal_at_;
  std::set<std::string_view> workers{context_.worker_id};
  size_t expired = 0;
  for (const TakeView& view : views) {
    if (view.owner == context_.worker_id) offer_(view.key);
    if (view.owner.empty() || view.silence > settings.failover_time) {
      ++expired;
    } else {
      workers.insert(view.owner);
    }
  }

  std::vector<std::string> keys;
  if (reporter_.accepts_leases()) keys = plan_takes(views, context_.worker_id, may_steal, settings);
  const cloudwatch::Scope detail = scope_.detailed();
  size_t taken = 0;
  for (const std::string& key : keys) {
    const Lease& lease = *table.find_lease(key);
    if (!co_await detail.measure("TakeLease.", context_.tables.leases().assign_if_silent(lease, context_.worker_id)))
      continue;
    context_.log.info("took {}{}: {}", key, lease.holder().empty() ? "" : " from " + lease.holder(),
                      describe(reason_to_take(*std::ranges::find(views, key, &TakeView::key), settings.failover_time)));
    steal_at_ = context_.runtime.now() + 2 * settings.failover_time;
    offer_(key);
    ++taken;
  }
  shows_in_table_ = taken > 0 || table.find_worker(context_.worker_id) != nullptr ||
                    std::ranges::contains(views, context_.worker_id, &TakeView::owner);
  scope_.count("TakenLeases", taken);
  scope_.count("UntakenLeases", keys.size() - taken);
  scope_.count("ExpiredLeases", expired);
  scope_.count("VeryOldLeases", std::ranges::count_if(views, [&](const TakeView& view) {
                 return view.silence > 3 * settings.failover_time;
               }));
  scope_.count("NumWorkers", workers.size());
  detail.count("LeasesToTake", keys.size());
  detail.count("TotalLeases", views.size());
}

Task<> LeaseTaker::lead(const TableContents& table) {
  std::vector<std::string> owners;
  std::ranges::transform(table.leases, std::back_inserter(owners), &Lease::owner);
  const std::string leader = shuffle_leader(std::move(owners));
  const bool leading = leader.empty() || leader == context_.worker_id;
  const cloudwatch::Scope decider = cloudwatch::Scope(context_.metrics, "LeaderDecider").detailed();
  decider.count("LeaderDecider:IsLeader", leading);
  decider.count("DeterministicShuffleShardSyncLeaderDecider", 1);
  if (!leading) co_return leadership_.reset();

  if (!leadership_) {
    leadership_.emplace(
        StreamSync(context_, false),
        migration::Upgrader(context_.tables, context_.settings, context_.worker_id, context_.metrics, context_.log));
  }
  created_leases_ = co_await leadership_->stream_sync.step(table);
  co_await leadership_->upgrader.step(table, context_.service_time());
}

}  // namespace tailrace::fleet
