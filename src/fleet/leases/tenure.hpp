#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "base/runtime/signal.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::fleet {

/// One unbroken period in which this worker may read a shard. If the lease is lost and comes back, that is a new
/// tenure. The calls that wait for the table throw `Errc::lease_lost` if the tenure ends first.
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

  /// Called as soon as `lease().orders` have changed.
  std::function<void()> on_new_orders;

  /// Whether the application has read a parent of the shard to its end, and nothing yet of the shard.
  bool follows_parent = false;

  /// Whether the shard was known to be closed when the tenure began.
  virtual bool began_closed() const { return false; }

  virtual void count_delivered(size_t bytes) = 0;
  /// Records are about to be given to the handler.
  virtual void note_records() {}
  /// Has the lease name the record that the handler keeps failing at, or none.
  virtual void note_failing(const std::optional<FailingRecord>& /*record*/) {}
  /// For the next renewal: the lease's `read_to`, and whether to keep the throughput from before a pause.
  virtual void note_reader(std::optional<WallTime> /*read_to*/, bool /*paused*/) {}
  /// Ends the tenure without waiting for its reader, if another worker could take over.
  virtual void give_up(std::string_view /*why*/) {}
  /// The next renewal will store the position as the checkpoint.
  virtual void advance(const Position& position) = 0;
  /// Stores the position now, and removes a prepared checkpoint.
  virtual Task<> checkpoint(Position position) = 0;
  virtual Task<> prepare(PreparedCheckpoint prepared) = 0;
  /// Marks the shard finished, so that its children can begin. Every record must have been acknowledged.
  virtual Task<> finish(std::vector<source::Shard> children) = 0;

 private:
  Signal changed_;
  std::shared_ptr<std::atomic<Instant>> held_until_ = std::make_shared<std::atomic<Instant>>(Instant::max());
};

}  // namespace tailrace::fleet
