#pragma once

#include <list>
#include <set>

#include "consumer/delivery/failure_tracker.hpp"
#include "consumer/monitoring/page_reporter.hpp"
#include "consumer/monitoring/restart_counter.hpp"
#include "consumer/monitoring/shard_lag.hpp"
#include "consumer/monitoring/shard_metrics.hpp"
#include "consumer/monitoring/stall_detector.hpp"
#include "fleet/leases/tenure.hpp"

namespace tailrace::consumer {

/// What the application has paused.
struct Pauses {
  bool everything = false;
  /// Each is a stream's name or id, and a shard's id.
  std::set<std::pair<std::string, std::string>> shards{};
};

/// Interrupts a shard's reader: for as long as the shard is paused, or once because it has been silent for too long.
struct ReaderSwitch {
  Signal flipped;
  bool paused = false;
  bool restart_wanted = false;
  Instant restarted_at = Instant::min();
};

/// What lasts for a whole tenure on a shard, through any number of readers and handlers. Those write to its parts, once
/// a batch, and the watchdog reads them every second.
struct HeldShard {
  HeldShard(const Context& context, fleet::Tenure& held);

  const std::string& key() const { return tenure.lease().key; }
  ShardSnapshot::State state() const;
  std::optional<fleet::FailingRecord> failing_record() const {
    return failures.failing_record(tenure.lease().checkpoint);
  }
  /// Gives the tenure what its next renewal stores about reading.
  void update_tenure() { tenure.note_reader(lag.time_of(tenure.lease().checkpoint), reader.paused); }

  fleet::Tenure& tenure;
  source::Stream& stream;
  ShardMetrics metrics;
  ShardLag lag;
  StallDetector stalls;
  PageReporter reporter;
  ReaderSwitch reader;
  FailureTracker failures;
  RestartCounter restarts;
  /// The last record that was counted as skipped by an operator.
  Position skipped_through;

  uint64_t records_delivered = 0;
  uint64_t bytes_delivered = 0;
  /// Whether its present handler has been given every record up to the tip, at least once.
  bool caught_up = false;
  /// The same for every record from before the filter's `until`.
  bool has_reached_until = false;
  /// When its lease was given up because its handler is stuck.
  std::optional<Instant> given_up_at;
};

/// The shards that a worker holds, each paused or not as the application and its lease's orders want.
class HeldShards {
 public:
  explicit HeldShards(const Logger& log) : log_(log) {}

  /// The shard is listed until the result is destroyed.
  ScopeGuard add(HeldShard& shard);
  auto begin() const { return shards_.begin(); }
  auto end() const { return shards_.end(); }
  size_t size() const { return shards_.size(); }

  void set_pauses(Pauses pauses);
  bool all_paused() const { return pauses_.everything; }

 private:
  void apply_pauses(HeldShard& shard) const;

  const Logger& log_;
  Pauses pauses_;
  std::list<HeldShard*> shards_;
};

}  // namespace tailrace::consumer
