#pragma once

#include "fleet/context.hpp"
#include "fleet/leases/tenure.hpp"

namespace tailrace::fleet {

/// A tenure on a lease in the table. Only `keep` writes, and the other calls tell it what to write. So the writes
/// of one lease never race each other, and a caller that is cancelled leaves none in doubt.
class HeldLease final : public Tenure {
 public:
  /// `process` tells this process from an earlier or a rival one with the same worker id.
  HeldLease(const Context& context, Lease lease, const std::string& process);

  /// Takes the lease up and renews it, until it is released or lost.
  Task<> keep();
  /// Whether the first write has succeeded. No record may be read before.
  bool adopted() const { return adopted_; }
  bool released() const { return released_; }
  /// Whether it has got beyond a sentinel, counting what the next write will store.
  bool has_checkpoint() const {
    return !wanted_.checkpoint.value_or(lease_.checkpoint).is_sentinel() || lease_.started();
  }

  /// Has the tenure end by the deadline, whatever its reader does.
  void ask_to_leave(Instant deadline);
  /// Has the next write, made at once, let the lease go.
  void release();

  const Lease& lease() const override { return lease_; }
  State state() const override;
  void count_delivered(size_t bytes) override { delivered_bytes_ += bytes; }
  void note_reader(std::optional<WallTime> read_to, bool paused) override;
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
  void announce();
  Renewal next_renewal();
  Task<RenewalResult> renew(const Renewal& renewal, aws::RetryPolicy retry);
  Task<> write();
  void reconcile(std::optional<Lease> stored);
  void take_stored(Lease stored);
  void lose(std::string_view why);
  Task<> flush();

  const Context& context_;
  Lease lease_;
  std::string process_;
  /// What the lease should say.
  Renewal wanted_;

  bool has_writer_ = false;
  bool adopted_ = false;
  bool ended_ = false;
  bool released_ = false;
  std::optional<Instant> leave_by_;
  /// Counted from before the last successful write was sent, so it never outlasts what others allow.
  Instant valid_until_;
  Instant renew_at_;
  /// Callers waiting for a write take a number, and a write serves the numbers taken before it was sent.
  uint64_t requested_ = 0;
  uint64_t served_ = 0;

  size_t delivered_bytes_ = 0;
  Instant measured_at_;
  bool paused_ = false;
};

}  // namespace tailrace::fleet
