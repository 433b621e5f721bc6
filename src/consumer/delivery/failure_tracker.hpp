#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/settings/settings.hpp"
#include "fleet/store/orders.hpp"
#include "tailrace/record.hpp"

namespace tailrace::consumer {

/// Finds the record that makes a shard's handler fail, by choosing ever smaller batches, and remembers those that have
/// been set aside. It goes by positions and lasts for the whole tenure, because a child process that fails is replaced
/// and reads again from its checkpoint.
///
/// Where records are to be set aside, a batch that has used up its attempts is tried one record at a time, since many
/// may be bad. Otherwise it is halved. The cause may then be an outage, after which the rest should not crawl.
class FailureTracker {
 public:
  enum class Action { deliver, set_aside, pass_set_aside, pass_skipped };
  struct Step {
    Action action;
    size_t records;
  };
  enum class Verdict { try_again, stop_run };

  /// `failing_record` is what an earlier holder found.
  FailureTracker(const Settings& settings, const std::optional<fleet::FailingRecord>& failing_record);

  /// What to do with the first of these records, of which there must be some.
  Step next_step(std::span<const Record> records, const fleet::Orders& orders) const;

  Verdict note_failure(std::span<const Record> batch, std::string failure);
  /// Whether one record has used up its attempts, and is yet to be tried without the records before it. A handler that
  /// buffers fails when it flushes, and that is at another record than the bad one.
  bool needs_trial() const { return is_found_ && (!trial_ || trial_->position != suspects_->first); }
  void note_trial(bool failed) { trial_ = {suspects_->first, failed}; }
  /// A handler that must start over has failed outside a batch, with records up to `delivered` since the checkpoint.
  void note_late_failure(const Position& delivered, const Position& checkpoint);
  /// The records up to here have been delivered or passed over. Returns whether that has ended a search.
  bool note_passed(const Position& last);
  /// Those behind the checkpoint are forgotten, since they cannot come again.
  void note_set_aside(const Position& record, const Position& checkpoint);

  bool sets_aside() const { return sets_aside_; }
  bool stops_run() const { return stops_run_; }
  bool has_suspects() const { return suspects_.has_value(); }
  /// Whether the next step learns or settles something, so that there is no point in a long pause before it.
  bool is_closing_in() const {
    return is_narrowing_ && !is_cleared() && (sets_aside_ ? attempts_ == 0 || is_found_ : !is_found_);
  }
  /// Where the handler fails again and again, and is still being tried.
  std::optional<fleet::FailingRecord> failing_record(const Position& checkpoint) const;
  /// Those of the present batch or record.
  int64_t attempts() const { return attempts_; }
  const std::string& last_failure() const { return last_failure_; }

 private:
  struct LateFailures {
    Position checkpoint;
    /// The least far that any of them had come.
    Position delivered;
    int64_t count = 0;
  };

  /// The record that was found did not fail in its trial.
  bool is_cleared() const { return is_found_ && !needs_trial() && !trial_->is_the_cause; }

  bool sets_aside_;
  bool stops_run_;
  int64_t most_attempts_;
  /// The batch that failed last. While they are tried one at a time, it ends where the first one did.
  std::optional<fleet::PositionRange> suspects_;
  bool is_narrowing_ = false;
  /// The first of the suspects has used up its attempts alone.
  bool is_found_ = false;
  std::optional<fleet::FailingRecord> trial_;
  LateFailures late_;
  int64_t attempts_ = 0;
  std::string last_failure_;
  std::set<Position> set_aside_;
};

}  // namespace tailrace::consumer
