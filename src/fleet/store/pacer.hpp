#pragma once

#include <optional>

#include "fleet/store/pace.hpp"

namespace tailrace::fleet {

/// What one process has learnt of its tables' capacity and of their readers, and the pace that follows from that.
class Pacer {
 public:
  explicit Pacer(Settings settings) : settings_(std::move(settings)) { plan(); }

  const Pace& pace() const { return pace_; }
  const Census& census() const { return census_; }
  /// Has no limits until the tables have been described.
  const Capacity& capacity() const { return capacity_; }
  Instant described_at() const { return described_at_; }
  Instant scanned_at() const { return scanned_at_; }

  /// From now on this process is a running worker. It counts itself, and its word on whether the fleet has an assigning
  /// leader outranks what a scan shows.
  void join(std::string worker_id, bool has_assigning_leader);
  bool joined() const { return !worker_id_.empty(); }

  void note_capacity(const Capacity& capacity, Instant now);
  /// A census costs time, and is of no use for tables that are known to have no limits.
  bool wants_census() const { return described_at_ == Instant::min() || capacity_.limits_anything(); }
  void note_scan(const TableContents& table, const PerTable& units, bool single_table, Instant now, WallTime wall_time);
  /// Takes whether reads were throttled since the last call. That reveals readers that no scan shows.
  void note_throttling(bool throttled, Instant now);
  bool cautious() const { return caution_ > 1; }

  /// For reads outside the fleet's schedule. Running workers share what one watcher may use.
  Duration pause_after(const PerTable& units) const;

 private:
  void plan();

  Settings settings_;
  std::string worker_id_;
  std::optional<bool> has_assigning_leader_;
  Capacity capacity_;
  Census census_;
  Pace pace_;
  double caution_ = 1;
  Instant caution_changed_at_ = Instant::min();
  Instant described_at_ = Instant::min();
  Instant scanned_at_ = Instant::min();
};

}  // namespace tailrace::fleet
