#pragma once

#include "consumer/context.hpp"

namespace tailrace::consumer {

/// Tells when a shard's reader or handler has stalled. Whatever has stalled cannot say so itself, so both only note
/// when they begin to wait and when they are done, and the watchdog asks from outside.
class StallDetector {
 public:
  using State = ShardSnapshot::State;

  /// `idle_time` is how long the reader rests on purpose.
  StallDetector(const Context& context, Duration idle_time)
      : context_(context), reader_patience_(context.settings.reader_stall + idle_time) {}

  void begin_read();
  void note_lack_of_memory();
  /// A page has come, or none is wanted for now.
  void end_read() { reading_since_ = short_of_memory_since_ = std::nullopt; }

  /// `name` is that of one of Processor's calls.
  void begin_call(std::string_view name) { in_progress_ = Call{name, context_.runtime.now()}; }
  /// While the shard is held up by a record, success with the records before it is no recovery.
  void end_call(bool succeeded, bool is_held_up);
  /// The call that kept failing is not going to be made again for now.
  void forget_failures() { failing_.reset(); }

  Duration reader_patience() const { return reader_patience_; }
  bool is_handler_stuck() const;
  /// Whether its calls have been failing, also by taking too long. Otherwise a stuck handler hangs.
  bool is_handler_failing() const { return failing_.has_value(); }
  bool is_failing_at_records() const { return failing_ && failing_->name == "process"; }
  /// `silent`, `short_of_memory` or `reading`.
  State reader_state() const;
  /// Logs a stall when it begins, at growing intervals while it lasts, and when it is over.
  void report(State state, const std::string& lease_key);

 private:
  struct Call {
    std::string_view name;
    Instant since;
  };

  const std::optional<Call>& unfinished_call() const { return failing_ ? failing_ : in_progress_; }

  const Context& context_;
  Duration reader_patience_;
  /// Set while a page is wanted. Waiting for memory restarts the first, so that it is not taken for silence.
  std::optional<Instant> reading_since_;
  std::optional<Instant> short_of_memory_since_;
  std::optional<Call> in_progress_;
  /// The first of the failures in a row.
  std::optional<Call> failing_;

  std::optional<State> reported_;
  Duration reminder_interval_{};
  Instant remind_at_{};
};

}  // namespace tailrace::consumer
