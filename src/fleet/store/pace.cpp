#include "fleet/store/pace.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

namespace tailrace::fleet {
namespace {

// Shares of the capacity that Java's workers leave. The rest is for reads that keep no schedule, such as taking a lease
// up.
constexpr double fleet_share = 0.5;
constexpr double watcher_share = 0.2;
/// We count on this share of a table even if Java's workers seem to need all of it, since we still have to read.
constexpr double least_left_by_java = 0.2;

constexpr Duration usual_census_interval = 1min;
/// Java reads the migrations' states this often, and their bake times assume that every worker does.
constexpr Duration longest_state_interval = 1min;
constexpr double index_entries_per_unit = 40;

constexpr double most_caution = 4;
/// Time for a change to show its effect.
constexpr Duration between_slowdowns = 20s;
constexpr Duration between_recoveries = 2min;

constexpr std::array every_table{&PerTable::leases, &PerTable::coordinator, &PerTable::metrics};

Duration times(Duration duration, double factor) { return std::chrono::duration_cast<Duration>(duration * factor); }

double per_second(double units, size_t readers, Duration interval) {
  return units * static_cast<double>(readers) / to_seconds(interval);
}

double PerTable::* lock_table(const Census& census) {
  return census.single_table ? &PerTable::leases : &PerTable::coordinator;
}

Pace usual_pace(const Census& census, const Settings& settings) {
  return {.scans = has_assigning_leader(census.version) ? settings.assignment_interval : settings.failover_time / 2,
          .item_reads = settings.discovery_interval,
          .discovery = settings.discovery_interval,
          .states = settings.failover_time / 3,
          .census = usual_census_interval};
}

/// A 2.x worker makes an eventually consistent scan in every two failover times. Among 3.x workers only the leader
/// scans, and `our_reads` counts one leader whichever kind it is. The others read about one item in each failover time.
PerTable java_reads(const Census& census, const Settings& settings) {
  PerTable reads;
  if (has_assigning_leader(census.version)) {
    reads.*lock_table(census) = per_second(1, census.java_workers, settings.failover_time);
  } else {
    reads.leases = per_second(census.scan_units.leases / 2, census.java_workers, 2 * settings.failover_time);
  }
  return reads;
}

double left_by_java(double capacity, double java) { return std::max(capacity - java, capacity * least_left_by_java); }

PerTable our_reads(const Census& census, bool index_active, const Pace& pace) {
  const bool has_leader = has_assigning_leader(census.version);
  const size_t workers = census.our_workers;
  PerTable reads;
  for (const auto table : every_table) {
    const double units = census.scan_units.*table;
    reads.*table = has_leader ? per_second(units, 1, pace.scans) + per_second(units, workers, pace.census)
                              : per_second(units, workers, pace.scans);
  }
  const double state_reads = per_second(1, workers, pace.states);
  const bool follows_version = census.version != ClientVersion::final;
  if (follows_version) reads.leases += state_reads;
  if (!census.single_table) reads.coordinator += state_reads * (follows_version ? 2 : 1);
  reads.leases += per_second(2, census.waiting, pace.item_reads);
  if (!has_leader) return reads;
  reads.*lock_table(census) += per_second(1, workers, pace.item_reads);
  if (!index_active) reads.leases += per_second(census.scan_units.leases / 2, workers, pace.discovery);
  return reads;
}

void fit_tables(Pace& pace, const Capacity& capacity, const Census& census, const Settings& settings, double share) {
  const PerTable ours = our_reads(census, capacity.index_active, pace);
  const PerTable java = java_reads(census, settings);
  for (const auto table : every_table) {
    if (capacity.reads.*table <= 0) continue;
    const double stretch = ours.*table / (left_by_java(capacity.reads.*table, java.*table) * share);
    if (stretch <= pace.stretch) continue;
    pace.stretch = stretch;
    pace.tightest = table;
    pace.units_needed = (ours.*table / share) + java.*table;
  }
}

void fit_index(Pace& pace, const Capacity& capacity, const Census& census, const Settings& settings, double share) {
  if (!capacity.index_active || capacity.index_reads <= 0 || !has_assigning_leader(census.version)) return;
  const auto workers = static_cast<double>(std::max<size_t>(census.our_workers + census.java_workers, 1));
  const double query =
      std::max(1.0, std::ceil(static_cast<double>(census.leases) / workers / index_entries_per_unit)) / 2;
  const double ours = per_second(query, census.our_workers, pace.discovery);
  const double java = per_second(query, census.java_workers, settings.failover_time);
  pace.index_stretch = std::max(1.0, ours / (left_by_java(capacity.index_reads, java) * share));
  pace.index_units_needed = (ours / share) + java;
}

/// `me` counts as one of our workers, unless it is empty. It leaves `scan_units` and `single_table` to the caller.
Census count_fleet(const TableContents& table, const std::string& me, WallTime now, const Settings& settings) {
  std::set<std::string_view> ours;
  std::set<std::string_view> others;
  if (!me.empty()) ours.insert(me);
  for (const WorkerReport& report : table.workers) {
    if (report.active(now, settings.report_interval)) (report.native ? ours : others).insert(report.id);
  }
  Census census{.leases = table.leases.size(), .version = table.client_version()};
  for (const Lease& lease : table.leases) {
    if (lease.holder().empty()) continue;
    (lease.held_natively() ? ours : others).insert(lease.holder());
    if (table.waits_for_parent(lease)) ++census.waiting;
  }
  std::erase_if(others, [&](std::string_view id) { return ours.contains(id); });
  census.our_workers = ours.size();
  census.java_workers = others.size();
  return census;
}

}  // namespace

Pace plan_pace(const Capacity& capacity, const Census& census, const Settings& settings, double caution) {
  const Pace usual = usual_pace(census, settings);
  Pace pace = usual;
  fit_tables(pace, capacity, census, settings, fleet_share / caution);
  fit_index(pace, capacity, census, settings, fleet_share / caution);

  pace.scans = times(usual.scans, pace.stretch);
  pace.item_reads = times(usual.item_reads, pace.stretch);
  pace.census = times(usual.census, pace.stretch);
  pace.states = std::min(times(usual.states, pace.stretch), std::max(usual.states, longest_state_interval));
  pace.discovery = times(usual.discovery, capacity.index_active ? pace.index_stretch : pace.stretch);
  // A Java leader takes a lease back if its new owner is much slower to find it than a Java worker. Our leader allows
  // for the slower pace.
  if (capacity.index_active && census.java_workers > 0)
    pace.discovery = std::min(pace.discovery, std::max(usual.discovery, settings.failover_time));

  // A lease's last renewal is seen up to one interval late, and its expiry up to one more.
  pace.failover_delay = 2 * (pace.scans - usual.scans);
  if (has_assigning_leader(census.version))
    pace.failover_delay += 2 * (pace.item_reads - usual.item_reads) + (pace.discovery - usual.discovery);
  pace.write_units_needed = per_second(3, census.leases, settings.failover_time);
  return pace;
}

void Pacer::plan() {
  if (has_assigning_leader_ && *has_assigning_leader_ != has_assigning_leader(census_.version))
    census_.version = *has_assigning_leader_ ? ClientVersion::with_rollback : ClientVersion::upgrade_from_2x;
  pace_ = plan_pace(capacity_, census_, settings_, caution_);
}

void Pacer::join(std::string worker_id, bool has_assigning_leader) {
  if (!joined()) ++census_.our_workers;
  worker_id_ = std::move(worker_id);
  has_assigning_leader_ = has_assigning_leader;
  plan();
}

void Pacer::note_capacity(const Capacity& capacity, Instant now) {
  if (capacity.reads != capacity_.reads) caution_ = 1;
  capacity_ = capacity;
  described_at_ = now;
  plan();
}

void Pacer::note_scan(const TableContents& table, const PerTable& units, bool single_table, Instant now,
                      WallTime wall_time) {
  census_ = count_fleet(table, worker_id_, wall_time, settings_);
  census_.scan_units = units;
  census_.single_table = single_table;
  scanned_at_ = now;
  plan();
}

void Pacer::note_throttling(bool throttled, Instant now) {
  if (!capacity_.limits_anything() || (!throttled && !cautious())) return;
  if (caution_changed_at_ + (throttled ? between_slowdowns : between_recoveries) > now) return;
  caution_ = std::clamp(throttled ? caution_ * 2 : caution_ / 2, 1.0, most_caution);
  caution_changed_at_ = now;
  plan();
}

Duration Pacer::pause_after(const PerTable& units) const {
  const PerTable java = java_reads(census_, settings_);
  double seconds = 0;
  for (const auto table : every_table) {
    if (capacity_.reads.*table > 0)
      seconds = std::max(seconds, units.*table / (left_by_java(capacity_.reads.*table, java.*table) * watcher_share));
  }
  const auto sharers = static_cast<int64_t>(joined() ? std::max<size_t>(census_.our_workers, 1) : 1);
  return times(1s, seconds) * sharers;
}

}  // namespace tailrace::fleet
