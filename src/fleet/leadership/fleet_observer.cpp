#include "fleet/leadership/fleet_observer.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace tailrace::fleet {
namespace {

/// Long enough that a burst moves no lease.
constexpr Duration throughput_smoothing = 60s;
constexpr Duration remember_workers_for = 1h;

}  // namespace

void FleetObserver::observe_workers(std::span<const WorkerReport> reports, Instant now, WallTime wall_time) {
  std::erase_if(workers_, [&](const auto& entry) {
    return now - entry.second.reported_at > remember_workers_for + 2 * settings_.report_interval;
  });
  for (auto& [id, worker] : workers_) worker.left = worker.native;
  for (const WorkerReport& report : reports) {
    const auto [entry, is_new] = workers_.try_emplace(report.id);
    WorkerHistory& worker = entry->second;
    if (std::exchange(worker.report_time, report.time) != report.time) {
      // A report that changed between two scans is dated by our own clock. Only the first that we see of a worker has
      // to be dated by the time in it.
      const auto age = std::clamp<int64_t>((epoch_millis(wall_time) / 1000) - report.time, 0, 1'000'000);
      worker.reported_at = is_new ? now - std::chrono::seconds(age) : now;
      worker.expired_since_report = !observed_at_ && expired_.lock && report.id == expired_.lock->owner;
      worker.may_be_dead = !observed_at_ && report.id != leader_ && now - worker.reported_at > settings_.failover_time;
    }
    worker.native = report.native;
    worker.left = report.native && !report.takes_leases;
  }
}

// The old leader sent its last heartbeat before we saw it, and its own clock tells how much earlier or later it sent
// the lease's last write. So that write was sent by the time returned, and its tenure ends within a failover time of
// it. A write that we have not seen would change the counter, on which the move is conditional.
Instant FleetObserver::latest_send_time(const Lease& lease, Instant now) const {
  const std::optional<SendTime> heartbeat = expired_.lock ? expired_.lock->sent_at : std::nullopt;
  if (!heartbeat || !lease.sent_at || lease.sent_at->clock != heartbeat->clock) return now;
  // Both were rounded down to a millisecond.
  return std::min(now, expired_.since + std::chrono::milliseconds(lease.sent_at->millis - heartbeat->millis + 1));
}

FleetObserver::LeaseHistory FleetObserver::updated_history(const Lease& lease, Instant now) const {
  const double kibps = lease.throughput_kibps.value_or(0);
  LeaseHistory history{lease.counter, lease.holder(), lease.owner, latest_send_time(lease, now), now, false, kibps};
  const auto found = leases_.find(lease.key);
  if (found == leases_.end()) return history;

  const LeaseHistory& before = found->second;
  history.kibps =
      std::lerp(kibps, before.kibps, std::exp(-to_seconds(now - *observed_at_) / to_seconds(throughput_smoothing)));
  if (before.holder != history.holder) return history;
  if (before.owner == history.owner) history.owners_since = before.owners_since;
  if (before.counter == history.counter) history.alive_at = before.alive_at;
  history.renewed = before.renewed || before.counter != history.counter;
  return history;
}

LeaseView FleetObserver::classify(const Lease& lease, const LeaseHistory& history, Instant now) {
  LeaseView view{.key = lease.key,
                 .worker = lease.owner,
                 .kibps = history.kibps,
                 .in_handoff = lease.in_handoff(),
                 .finished = lease.finished(),
                 .not_adopted = !history.renewed && !lease.held_natively()};
  const auto holder = workers_.find(lease.holder());
  const bool known = holder != workers_.end();
  if (known) holder->second.may_be_dead = false;
  // A Java worker can take 10 s to discover a new lease and 3 s more to renew it, so it gets twice the failover time.
  const bool adopts_promptly = history.renewed || (known && holder->second.native);
  const Instant expiry = history.alive_at + settings_.failover_time * (adopts_promptly ? 1 : 2) +
                         (view.not_adopted ? discovery_allowance_ : Duration::zero());

  if (lease.holder().empty()) {
    view.free = MoveReason::unowned;
  } else if (now > expiry) {
    view.free = MoveReason::expired;
    view.worker = lease.holder();
    // Only the first scan after the expiry counts against the holder. Otherwise a lease that no other worker can take
    // would cancel each new report, and its holder would never get it back.
    if (known && observed_at_ <= expiry) holder->second.expired_since_report = true;
  } else if (known && holder->second.left && lease.tenure.empty() && !history.renewed) {
    view.free = MoveReason::holder_left;
  } else if (lease.in_handoff() && now > history.owners_since + settings_.handoff_timeout + settings_.failover_time) {
    view.free = MoveReason::handoff_overdue;
    view.worker = lease.holder();
  } else {
    view.overdue = now - history.alive_at > settings_.failover_time / 2;
    next_expiry_ = std::min(next_expiry_, expiry + 1ms);
  }
  return view;
}

FleetView FleetObserver::observe(const TableContents& table, Instant now, WallTime wall_time) {
  if (!observed_at_) moved_at_ = now;
  observe_workers(table.workers, now, wall_time);

  FleetView fleet{.cpu_is_current = now - moved_at_ > settings_.report_interval * (cpu_samples + 1)};
  std::unordered_map<std::string, LeaseHistory> histories;
  std::unordered_set<std::string_view> awaited;
  next_expiry_ = Instant::max();
  for (const Lease& lease : table.leases) {
    const LeaseHistory& history = histories[lease.key] = updated_history(lease, now);
    fleet.leases.push_back(classify(lease, history, now));
    fleet.leases.back().waits_for_parent = table.waits_for_parent(lease);
    if (fleet.leases.back().waits_for_parent) awaited.insert(lease.parents.begin(), lease.parents.end());
  }
  for (LeaseView& lease : fleet.leases) lease.awaited = !lease.finished && awaited.contains(lease.key);
  leases_ = std::move(histories);
  observed_at_ = now;

  for (const WorkerReport& report : table.workers) {
    const WorkerHistory& worker = workers_.at(report.id);
    if (!report.takes_leases || worker.expired_since_report || now - worker.reported_at > 2 * settings_.report_interval)
      continue;
    const auto recent = std::span(report.cpu).last(std::min(cpu_samples, report.cpu.size()));
    fleet.candidates.push_back(
        {report.id, {recent.begin(), recent.end()}, report.cpu_limit, worker.shed_lease_for_cpu, worker.may_be_dead});
  }
  return fleet;
}

void FleetObserver::note_move(const Move& move, Instant now) {
  moved_at_ = now;
  if (move.why == MoveReason::cpu) workers_[move.from].shed_lease_for_cpu = true;
  // The next scan must start the clock afresh, even if the lease went back to the same worker.
  if (!is_graceful(move.why)) leases_[move.key].holder.clear();
}

}  // namespace tailrace::fleet
