#pragma once

#include <functional>

#include "fleet/context.hpp"
#include "fleet/leases/tenure.hpp"

namespace tailrace::fleet {

/// The time to store with a write that is sent now, if any.
using SendClock = std::function<std::optional<SendTime>()>;

/// A tenure on a lease in the table.
///
/// Renewals and checkpoints share the lease's counter, so two writes in flight would fail each other's condition. Here
/// only `run_renewals` writes, and the other calls change what it will write next. So a caller that is cancelled leaves
/// no write in doubt either.
class HeldLease final : public Tenure {
 public:
  /// `process` tells this process from an earlier or a rival one with the same worker id.
  HeldLease(const Context& context, Lease lease, const std::string& process, const SendClock& send_clock);

  /// Adopts the lease and renews it, until it is released or lost.
  Task<> run_renewals();
  /// Whether the first write has succeeded. No record may be read before that: the assignment may be so old that the
  /// leader is about to give the lease to another worker.
  bool adopted() const { return adopted_; }
  bool released() const { return released_; }
  /// Whether it has got beyond a sentinel, counting what the next write will store.
  bool has_checkpoint() const {
    return !wanted_.checkpoint.value_or(lease_.checkpoint).is_sentinel() || lease_.started();
  }

  /// Asks the reader to stop. At the deadline the lease is released, whether it has or not.
  void ask_to_leave(Instant deadline);
  /// Starts the last write, which lets the lease go.
  void release();
  /// Returns the state after that time, or as soon as it is not `held`.
  Task<State> sleep_while_held(Duration time);

  const Lease& lease() const override { return lease_; }
  State state() const override;
  void count_delivered(size_t bytes) override { delivered_bytes_ += bytes; }
  void note_records() override;
  void note_reader(std::optional<WallTime> read_to, bool paused) override;
  void note_failing(const std::optional<FailingRecord>& record) override;
  void give_up(std::string_view why) override;
  void advance(const Position& position) override;
  Task<> checkpoint(Position position) override;
  Task<> prepare(PreparedCheckpoint prepared) override;
  Task<> finish(std::vector<source::Shard> children) override;

  /// Creates the lease of each child whose other parent, if it has one, is finished too.
  Task<> create_children(std::vector<source::Shard> children);

 private:
  Duration renewal_period() const;
  /// Shows a change of state to those who wait for one, and to other threads.
  void publish_state();
  Renewal next_renewal();
  Task<RenewalResult> renew(const Renewal& renewal, aws::RetryPolicy retry);
  Task<> write();
  void handle_failed_condition(std::optional<Lease> stored);
  void note_stored(Lease stored);
  void lose(std::string_view why);
  Task<> flush();

  const Context& context_;
  Lease lease_;
  std::string process_;
  const SendClock& send_clock_;
  /// What the lease should say.
  Renewal wanted_;

  bool has_writer_ = false;
  bool adopted_ = false;
  bool ended_ = false;
  bool released_ = false;
  std::optional<Instant> leave_by_;
  /// One failover time after the last successful write was sent. A leader counts from when it sees that write, which
  /// is later, so this worker stops before the lease can expire and go to another.
  Instant valid_until_;
  Instant renew_at_;
  /// When the reader last had records, or else when the tenure began.
  Instant active_at_;
  /// An idle lease's renewal can wait until then. Its next record ends the wait.
  Instant idle_until_ = Instant::min();
  /// Each caller that waits for a write counts up the first. A write that succeeds sets the second to what the first
  /// was when it was sent, since it does not carry the changes that were made while it was in flight.
  uint64_t writes_requested_ = 0;
  uint64_t writes_done_ = 0;

  size_t delivered_bytes_ = 0;
  Instant measured_at_;
  bool paused_ = false;
};

}  // namespace tailrace::fleet
