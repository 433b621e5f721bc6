#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <vector>

#include "base/runtime/signal.hpp"
#include "fleet/store/items.hpp"
#include "tailrace/snapshot.hpp"

namespace tailrace::fleet {

/// One unbroken stretch of the right to read a shard. What waits on the table throws `Errc::lease_lost` if it ends
/// first.
class Tenure {
 public:
  enum class State {
    held,
    /// A handoff or a stop has been asked for. Checkpoints still work.
    leaving,
    lost,
  };

  explicit Tenure(Runtime& runtime) : changed_(runtime) {}
  virtual ~Tenure() = default;

  /// As last stored.
  virtual const Lease& lease() const = 0;
  virtual State state() const = 0;
  /// Notified when the state changes. The reader of the shard may use it for its own waits too.
  Signal& changed() { return changed_; }
  /// For other threads: no work may begin after this time.
  const std::shared_ptr<std::atomic<Instant>>& held_until() const { return held_until_; }

  virtual void count_delivered(size_t bytes) = 0;
  /// For the next renewal: the lease's `read_to`, and whether to keep the throughput from before a pause.
  virtual void note_reader(std::optional<WallTime> /*read_to*/, bool /*paused*/) {}
  /// Ends the tenure without waiting for its reader, if another worker could take over.
  virtual void give_up(std::string_view /*why*/) {}
  /// Has the position stored with the next renewal.
  virtual void advance(const Position& position) = 0;
  /// Stores the position now, and removes a prepared checkpoint.
  virtual Task<> checkpoint(Position position) = 0;
  virtual Task<> prepare(PreparedCheckpoint prepared) = 0;
  /// For when every record has been acknowledged. Lets the children begin.
  virtual Task<> finish(std::vector<source::Shard> children) = 0;

 private:
  Signal changed_;
  std::shared_ptr<std::atomic<Instant>> held_until_ = std::make_shared<std::atomic<Instant>>(Instant::max());
};

/// Reads a shard until it is finished or the tenure is no longer `held`.
using ReadShard = std::function<Task<>(Tenure&)>;

/// Decides which shards a worker reads.
class ShardAllocator {
 public:
  virtual ~ShardAllocator() = default;

  /// Checks and prepares all that is needed. Unlike later steps, it throws rather than keep trying.
  virtual Task<> join() = 0;
  /// Ends only by throwing. Tenures outlive its cancellation, until `leave`.
  virtual Task<> run() = 0;
  /// Ends every tenure, as gracefully as the time allows.
  virtual Task<> leave(Duration grace) = 0;
  /// Whether there are no shards left for this worker to read beyond those named.
  virtual Task<bool> has_nothing_but(std::set<std::string> shards) = 0;
  /// While it accepts none, it keeps those that it has.
  virtual void accept_leases(bool /*accept*/) {}
  /// Nothing outside a fleet.
  virtual std::optional<FleetSnapshot> standing() const { return std::nullopt; }
};

}  // namespace tailrace::fleet
