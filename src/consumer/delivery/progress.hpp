#pragma once

#include <algorithm>
#include <limits>
#include <map>

#include "base/runtime/task_group.hpp"
#include "base/settings/settings.hpp"
#include "consumer/delivery/delivery.hpp"
#include "fleet/leases/tenure.hpp"

namespace tailrace::consumer {

/// How a stream's records have fared, over all of its shards on this worker.
struct StreamOutcomes {
  FailureBalance balance{};
  /// Why a record was last set aside.
  std::optional<Error> example{};
  /// Of the latest batch that had any.
  std::vector<SetUpDoubt> set_up_doubts{};
  /// The shards that hold a batch back.
  std::vector<Progress*> holding{};
};

/// A call to a handler was not made, because the tenure ended while it waited for a thread.
struct TooLate : std::exception {};

/// Tracks which of a shard's batches are finished, and lets no checkpoint pass one that is not.
///
/// A batch with records that were set aside is held back, as if unacknowledged, while the stream's FailureBalance is in
/// doubt, and so is any batch while a SetUpDoubt stands. So when a wrong set-up has been mended, those records are read
/// again.
class Progress {
 public:
  /// In place of a batch's id: after all of them.
  static constexpr uint64_t every_batch = std::numeric_limits<uint64_t>::max();

  Progress(Runtime& runtime, fleet::Tenure& tenure, CheckpointMode mode, std::string stream,
           std::shared_ptr<StreamOutcomes> outcomes = std::make_shared<StreamOutcomes>(),
           TaskGroup::FailureHandler on_broken_invariant = std::rethrow_exception);
  ~Progress();

  const ShardInfo& shard() const { return link_->shard; }
  const std::shared_ptr<detail::ProgressLink>& link() const { return link_; }

  /// Begins a new batch. `storage` keeps its records valid.
  std::shared_ptr<detail::Delivery> begin(std::span<const Record> records, std::shared_ptr<const void> storage,
                                          std::chrono::milliseconds behind_latest);
  uint64_t newest_batch() const { return next_id_ - 1; }
  /// Forgets the newest batch, which is going to be delivered again.
  void withdraw(uint64_t batch);
  void acknowledge(uint64_t batch);
  void reject(uint64_t batch);

  /// Records that the handler is not going to see. It cannot ask for a checkpoint after them, so one that is just
  /// before them passes them too.
  void acknowledge_as_passed_over(uint64_t batch);
  /// The same for all records up to `end` that are in no batch. Those that were set aside can be held back.
  enum class Passing { for_good, as_set_aside };
  void pass_over(const Position& end, Passing passing);

  /// Everything up to here is acknowledged.
  const Position& finished() const { return finished_; }
  bool all_acknowledged() const { return outstanding_.empty(); }
  /// Nothing is left with the handler, though a batch may be held back.
  bool all_answered() const { return unanswered_batches_ == 0; }
  bool any_rejected() const { return rejected_ && outstanding_.contains(*rejected_); }
  /// Forgets every batch after `finished()`.
  void rewind();

  /// The stream's, if all that this shard's handler still has were to succeed.
  FailureBalance balance() const { return outcomes_->balance.after(unanswered_records_); }
  /// Why a record was last set aside. There is one whenever the balance is in doubt.
  const std::optional<Error>& example_failure() const { return outcomes_->example; }
  /// One that still stands against the stream's set-up.
  std::optional<Error> set_up_doubt() const;
  bool holds_back() const { return std::ranges::contains(outcomes_->holding, this); }
  /// Lets the checkpoint pass the batches that are held back.
  void release_held();

  /// The furthest that a checkpoint can go on behalf of this batch.
  Position reach(uint64_t batch) const;
  /// As Checkpointer's calls, for handlers on the control thread. Without a position, as far as `batch` can reach.
  Task<> checkpoint(std::optional<Position> position = {}, uint64_t batch = every_batch);
  /// Stores all that is finished, and then throws if that is not all that was delivered.
  Task<> checkpoint_every_batch();
  Task<> prepare(PreparedCheckpoint prepared, uint64_t batch = every_batch);

  /// Makes `finish` possible: the shard has no more records.
  void reach_end(std::vector<source::Shard> children) { children_ = std::move(children); }
  /// Checkpoints are explicit and none covers the last record, which the handler may then still be holding.
  bool owes_last_checkpoint() const;
  /// Throws if the handler owes that checkpoint.
  void check_end_is_asked_for() const;
  /// Stores SHARD_END, which lets the children begin. Every batch must have been acknowledged.
  Task<> finish();

  /// For a handler that has lost what it was given since the last checkpoint. It gets no further call, and after a
  /// pause a new one begins at that checkpoint. `why` says what it did, as in "exited with code 1".
  void start_over(std::string why);
  const std::optional<std::string>& starting_over() const { return starting_over_; }
  /// Returns once the shard is being handed over or let go, or has been lost.
  Task<> until_leaving();
  Task<> until_lease_lost();

  /// Runs `work` on a handler thread, unless the tenure is over by the time that one is free: then it throws TooLate.
  template <class Work>
  auto offload_while_held(Work work) {
    return runtime_.offload(Pool::handlers, [&runtime = runtime_, until = tenure_.held_until(), job = std::move(work)] {
      if (runtime.now() >= until->load()) throw TooLate();
      return job();
    });
  }

  /// Runs a request from another thread, for no longer than the tenure.
  void spawn(Task<> request) { requests_.spawn(std::move(request)); }

 private:
  struct Outstanding {
    enum class State { unanswered, held_back, acknowledged };

    /// Its first record that was not finished already, if it has one.
    std::optional<Position> first;
    Position end;
    size_t records = 0;
    std::shared_ptr<const SharedBatchReport> report;
    State state = State::unanswered;
    bool is_passed_over = false;
  };

  const Position& delivered() const { return outstanding_.empty() ? finished_ : outstanding_.rbegin()->second.end; }
  void count_as_answered(const Outstanding& batch);
  void hold_back(Outstanding& batch);
  void stop_holding() { std::erase(outcomes_->holding, this); }
  void pass_acknowledged();
  Result<> check_passes_only_finished(const Position& checkpoint, uint64_t batch) const;
  void check_reach(const Position& position, uint64_t batch);

  Runtime& runtime_;
  fleet::Tenure& tenure_;
  CheckpointMode mode_;
  std::shared_ptr<detail::ProgressLink> link_;
  std::shared_ptr<StreamOutcomes> outcomes_;
  TaskGroup::FailureHandler on_broken_invariant_;
  Position finished_;
  /// The oldest is never an acknowledged one.
  std::map<uint64_t, Outstanding> outstanding_;
  size_t unanswered_batches_ = 0;
  size_t unanswered_records_ = 0;
  std::optional<uint64_t> rejected_;
  uint64_t next_id_ = 0;
  std::optional<std::vector<source::Shard>> children_;
  std::optional<std::string> starting_over_;
  /// The latest records that were passed over come after the first of these, and end with the second.
  std::optional<std::pair<Position, Position>> passed_over_;
  TaskGroup requests_;
};

}  // namespace tailrace::consumer
