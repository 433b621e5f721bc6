#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "fleet/leadership/assignment.hpp"
#include "fleet/leadership/lock_sighting.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::fleet {

/// What a leader learns by comparing its scans: which leases have expired, and which workers are alive.
///
/// A lease holds no time. It has expired when this leader has seen its counter stand still for a failover time, on its
/// own monotonic clock. So clocks that disagree move no lease, and a new leader knows nothing at first, except of
/// the leases of the leader that it has replaced.
class FleetObserver {
 public:
  /// `expired` is the lock of the leader before, if that is how this leader came to lead.
  explicit FleetObserver(const Settings& settings, const std::optional<LockSighting>& expired = {},
                         std::string leader = {})
      : settings_(settings), expired_(expired.value_or(LockSighting())), leader_(std::move(leader)) {}

  FleetView observe(const TableContents& table, Instant now, WallTime wall_time);
  void note_move(const Move& move, Instant now);
  /// Workers look for their leases less often than usual, so each has this much longer to take one up.
  void allow_for_discovery(Duration extra) { discovery_allowance_ = extra; }
  /// When the next lease will have expired, unless it is renewed.
  Instant next_expiry() const { return next_expiry_; }

 private:
  struct LeaseHistory {
    int64_t counter = 0;
    std::string holder;
    std::string owner;
    Instant alive_at{};
    Instant owners_since{};
    /// Its counter has moved under this holder.
    bool renewed = false;
    double kibps = 0;
  };
  struct WorkerHistory {
    int64_t report_time = -1;
    Instant reported_at{};
    bool native = false;
    /// It has said that it is stopping, or has removed its report.
    bool left = false;
    /// A lease or the lock that it held has expired since its last report. It gets no leases until it reports again.
    bool expired_since_report = false;
    /// Its report was already old when this leader first saw it, and it has held no lease since.
    bool may_be_dead = false;
    bool shed_lease_for_cpu = false;
  };

  void observe_workers(std::span<const WorkerReport> reports, Instant now, WallTime wall_time);
  Instant latest_send_time(const Lease& lease, Instant now) const;
  LeaseHistory updated_history(const Lease& lease, Instant now) const;
  LeaseView classify(const Lease& lease, const LeaseHistory& history, Instant now);

  const Settings& settings_;
  LockSighting expired_;
  std::string leader_;
  std::unordered_map<std::string, LeaseHistory> leases_;
  std::unordered_map<std::string, WorkerHistory> workers_;
  std::optional<Instant> observed_at_;
  Instant moved_at_{};
  Duration discovery_allowance_{};
  Instant next_expiry_ = Instant::max();
};

}  // namespace tailrace::fleet
