#include "admin/status/symptoms.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "admin/status/holes.hpp"
#include "admin/status/lag_meter.hpp"

namespace tailrace::inspection {
namespace {

using fleet::Lease;
using fleet::TableContents;

/// Of the 1 MiB a second that a shard takes.
constexpr double hot_kibps = 0.8 * 1024;
/// A reader that is further behind is catching up, and its throughput says nothing about the producers'.
constexpr Duration keeping_up = 60s;
/// KCL's samples, and so many applications, checkpoint once a minute.
constexpr Duration usual_checkpoint_gap = 70s;
/// Once delivery stops, a lease's throughput halves with each renewal.
constexpr double least_flowing_kibps = 0.001;

std::string text_of(const Position& position) {
  return fmt::format("{}/{}", position.sequence_number(), position.sub_sequence_number());
}

bool is_flowing(const Lease& lease) {
  return !lease.holder().empty() && lease.throughput_kibps.value_or(0) >= least_flowing_kibps;
}

bool is_near_end_of_retention(const StreamStatus& stream, Duration behind) {
  return stream.retention != Duration{} && stream.retention - behind <= stream.retention / 4;
}

class Examiner {
  using enum ProblemKind;

 public:
  Examiner(const FleetStatus& status, const Settings& settings, Duration stall_time)
      : status_(status), table_(status.table), settings_(settings), stall_time_(stall_time) {
    const auto is_active = [&](const fleet::WorkerReport& report) {
      return report.active(status.time, settings.report_interval);
    };
    const bool deserted = !status.leader() && std::ranges::none_of(table_.workers, is_active) &&
                          std::ranges::all_of(table_.leases, &std::string::empty, &Lease::owner);
    repair_time_ = deserted ? Duration{} : settings.failover_time;
  }

  std::vector<Symptom> examine() && {
    check_leader();
    for (const auto& [key, complaint] : table_.malformed) found_.push_back({malformed_item, "", complaint});
    for (const StreamStatus& stream : status_.streams) {
      if (stream.failure) found_.push_back({unreadable, stream.name(), stream.failure->what()});
      if (stream.address.empty()) report_unknown_stream(stream);
      check_holes(stream);
      for (const kinesis::Shard& shard : stream.shards) {
        const std::string key = stream.lease_key(shard.id);
        if (table_.find_lease(key) == nullptr) check_parents(stream, key, shard.parents);
      }
      for (const Lease& lease : stream.leases_in(table_)) {
        if (!lease.finished()) check_lease(stream, lease);
      }
    }
    return std::move(found_);
  }

 private:
  void check_leader() {
    if (!status_.leader()) {
      if (!has_assigning_leader(table_.client_version())) return;
      found_.push_back(
          {no_leader, "", "there is no leader, so no lease can be assigned; start a worker", repair_time_});
      return;
    }
    // A Java leader renews its lock only every 30 s, so a single status goes by its report instead.
    const fleet::LeaderLock& lock = *table_.lock;
    const fleet::WorkerReport* report = table_.find_worker(lock.owner);
    const bool stopped_reporting = report != nullptr && !report->active(status_.time, settings_.report_interval);
    const Duration patience = stopped_reporting ? std::min(lock.duration, settings_.failover_time) : lock.duration;
    found_.push_back({no_leader, "",
                      fmt::format("there is no leader: {} has stopped renewing its lock, and nobody has taken over; "
                                  "start a worker",
                                  lock.owner),
                      patience, lock.version, patience <= 2 * settings_.failover_time});
  }

  void report_unknown_stream(const StreamStatus& stream) {
    if (std::ranges::all_of(stream.leases_in(table_), &Lease::finished)) return;
    found_.push_back({unmeasured, stream.id,
                      stream.id.empty()
                          ? "the table does not name its stream, so a stall would not show; give it with --stream"
                          : "not a Kinesis stream, so a stall would not show; check the others with --stream"});
  }

  void check_holes(const StreamStatus& stream) {
    for (const kinesis::HashRange& gap : find_holes(stream, table_)) {
      const size_t before = found_.size();
      for (const kinesis::Shard& shard : stream.shards) {
        if (!shard.open || !overlap(shard.range, gap)) continue;
        found_.push_back({hole, stream.lease_key(shard.id),
                          "no lease covers these records (a hole in the hash range); a running leader repairs that, "
                          "and so does `tailrace checkpoints reset --shard`",
                          repair_time_});
      }
      if (found_.size() > before) continue;
      found_.push_back({hole, stream.id,
                        fmt::format("no lease covers the keys {} to {} (a hole in the hash range); a running leader "
                                    "repairs that",
                                    gap.first, gap.last),
                        repair_time_, fmt::to_string(gap.first)});
    }
  }

  /// Returns whether the shard has to wait. That is a problem only while the parent makes no headway.
  bool check_parents(const StreamStatus& stream, const std::string& key, const std::vector<std::string>& parents) {
    bool waits = false;
    for (const std::string& relative : parents) {
      const std::string id = fleet::shard_id_in(relative);
      const Lease* parent = table_.find_lease(stream.lease_key(id));
      if (parent == nullptr || parent->finished()) continue;
      waits = true;
      found_.push_back({waiting_child, key,
                        fmt::format("waiting for the parent {}, whose checkpoint is not moving; see to that shard, "
                                    "whose processor must checkpoint at its end",
                                    id),
                        checkpoint_patience(*parent), id + text_of(parent->checkpoint)});
    }
    return waits;
  }

  void check_lease(const StreamStatus& stream, const Lease& lease) {
    const bool waits = !lease.started() && check_parents(stream, lease.key, lease.parents);
    if (!lease.holder().empty()) {
      check_holder(lease);
    } else if (!waits) {
      found_.push_back({unowned_lease, lease.key, "no worker owns the lease; start one, or raise maxLeasesForWorker",
                        assignment_patience()});
    }

    const auto measured = status_.lag.find(lease.key);
    if (const auto failure = status_.read_failures.find(lease.key); failure != status_.read_failures.end()) {
      check_failure(stream, lease, failure->second);
    } else if (measured != status_.lag.end()) {
      check_upper_bound(stream, lease, measured->second);
    } else if (!stream.address.empty() && !stream.failure) {
      report_unmeasured(lease, "has not been measured", "run `tailrace status` again, without --watch");
    }
    const Lag* lag = measured != status_.lag.end() && measured->second.exact ? &measured->second : nullptr;
    if (lag != nullptr) check_retention(stream, lease, lag->behind);
    if (waits || lease.holder().empty()) return;
    if (lag != nullptr && lag->checkpoint == lease.checkpoint && lag->behind > stall_time_) report_stall(lease);
    if (lag == nullptr || lag->behind < keeping_up) check_heat(lease);
  }

  /// The stored throughput wavers with the number of reads that fall between two renewals.
  void check_heat(const Lease& lease) {
    const double heat = lease.throughput_kibps.value_or(0) / hot_kibps;
    if (heat < 0.75) return;
    found_.push_back({.kind = hot_shard,
                      .subject = lease.key,
                      .complaint = "hot, at over 80% of the 1 MiB a second that a shard takes; split the shard, or "
                                   "spread the partition keys (`tailrace keys analyze`)",
                      .patience = longest_silence(lease, table_, settings_),
                      .strength = heat});
  }

  void check_holder(const Lease& lease) {
    found_.push_back({silent_lease, lease.key,
                      fmt::format("the holder, {}, is silent and has stopped renewing the lease; restart that worker, "
                                  "or start another",
                                  lease.holder()),
                      longest_silence(lease, table_, settings_), fmt::format("{} {}", lease.counter, lease.holder())});
    if (!lease.in_handoff()) return;
    found_.push_back({stuck_handoff, lease.key,
                      fmt::format("the handoff from {0} to {1} is stuck; restart {0}", lease.holder(), lease.owner),
                      settings_.handoff_timeout + settings_.failover_time, lease.holder() + ' ' + lease.owner});
  }

  void check_failure(const StreamStatus& stream, const Lease& lease, const Error& error) {
    if (error.code() == Errc::not_found && stream.find_shard(lease.shard_id()) == nullptr) {
      found_.push_back({aged_out, lease.key,
                        fmt::format("no longer in stream '{}', though unfinished, so any unread records have aged out; "
                                    "start a worker, or use `tailrace checkpoints reset`",
                                    stream.name())});
    } else if (error.code() == Errc::throttled) {
      report_unmeasured(lease, "cannot be measured, as Kinesis throttles every read",
                        "see whether the workers are throttled too, and move some applications to fan-out");
    } else {
      found_.push_back({unreadable, lease.key, fmt::format("cannot read from the checkpoint: {}", error.what())});
    }
  }

  void check_upper_bound(const StreamStatus& stream, const Lease& lease, const Lag& lag) {
    if (lag.exact || (lag.behind <= stall_time_ && !is_near_end_of_retention(stream, lag.behind))) return;
    if (has_known_place(lease)) {
      report_unmeasured(lease, "has only an upper bound, as the reads end in an empty stretch of the shard",
                        "see the holder's own metrics");
    } else {
      report_unmeasured(lease, "has only an upper bound, as Java has not stored where it began",
                        "have the processor checkpoint, which needs a new record");
    }
  }

  /// Busy consumers can leave no quota for a while, and an empty stretch takes many reads to cross.
  void report_unmeasured(const Lease& lease, std::string_view why, std::string_view remedy) {
    found_.push_back({unmeasured, lease.key, fmt::format("the lag {}, so a stall would not show; {}", why, remedy),
                      3 * settings_.failover_time});
  }

  void check_retention(const StreamStatus& stream, const Lease& lease, Duration behind) {
    constexpr std::string_view remedy = "raise the stream's retention period now, then find out why reading is behind";
    const Duration left = stream.retention - behind;
    if (!is_near_end_of_retention(stream, behind)) return;
    if (left <= Duration{}) {
      found_.push_back({aged_out, lease.key, fmt::format("unread records have aged out of the stream; {}", remedy)});
      return;
    }
    found_.push_back({expiring, lease.key,
                      fmt::format("unread records fall out of retention within {} h{}; {}",
                                  std::chrono::ceil<std::chrono::hours>(left).count(),
                                  left <= 1h ? ", and some may have already" : "", remedy)});
  }

  void report_stall(const Lease& lease) {
    found_.push_back(
        {stalled, lease.key,
         fmt::format("the checkpoint has stopped moving with records waiting, {}",
                     is_flowing(lease) ? fmt::format("though {} reports throughput; unless it is paused, see whether "
                                                     "its handler fails, or does not checkpoint",
                                                     lease.holder())
                                       : fmt::format("while {} renews the lease; unless it is paused, look in its log "
                                                     "for a stuck handler, or restart it",
                                                     lease.holder())),
         checkpoint_patience(lease), text_of(lease.checkpoint)});
  }

  /// A Java leader, and a worker of KCL 2.x, looks for free leases every two failover times.
  Duration assignment_patience() const {
    if (has_assigning_leader(table_.client_version())) {
      const fleet::WorkerReport* leader = table_.find_worker(status_.leader().value_or(""));
      if (!status_.leader() || (leader != nullptr && leader->native)) return repair_time_;
    }
    return repair_time_ * 5 / 2;
  }

  Duration checkpoint_patience(const Lease& lease) const {
    if (lease.holder().empty()) return assignment_patience();
    const Duration silence = longest_silence(lease, table_, settings_);
    return is_flowing(lease) ? std::max(silence, std::min(stall_time_, usual_checkpoint_gap)) : silence;
  }

  const FleetStatus& status_;
  const TableContents& table_;
  const Settings& settings_;
  Duration stall_time_;
  /// For the fleet to put something right by itself. None if there is no sign of any worker.
  Duration repair_time_;
  std::vector<Symptom> found_;
};

}  // namespace

std::vector<Symptom> find_symptoms(const FleetStatus& status, const Settings& settings, Duration stall_time) {
  return Examiner(status, settings, stall_time).examine();
}

// A Java worker can take 13 s to notice a lease that it was given.
Duration longest_silence(const Lease& lease, const TableContents& table, const Settings& settings) {
  const fleet::WorkerReport* report = table.find_worker(lease.holder());
  const bool native = lease.held_natively() || (report != nullptr && report->native);
  return settings.failover_time * (native ? 1 : 2);
}

}  // namespace tailrace::inspection
