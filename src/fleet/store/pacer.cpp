#include "fleet/store/pacer.hpp"

#include <algorithm>

namespace tailrace::fleet {
namespace {

constexpr double most_caution = 4;
/// Time for a change to show its effect.
constexpr Duration between_slowdowns = 20s;
constexpr Duration between_recoveries = 2min;

}  // namespace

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
  const auto sharers = static_cast<int64_t>(joined() ? std::max<size_t>(census_.our_workers, 1) : 1);
  return watcher_pause(units, capacity_, census_, settings_) * sharers;
}

}  // namespace tailrace::fleet
