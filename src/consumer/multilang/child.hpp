#pragma once

#include <deque>

#include "consumer/multilang/exception_finder.hpp"
#include "consumer/multilang/process.hpp"
#include "consumer/multilang/protocol.hpp"
#include "consumer/multilang/relay.hpp"

namespace tailrace::multilang {

struct ChildOptions {
  std::vector<std::string> command;
  /// For each wait on the child. A checkpoint request starts it afresh, and other output does not.
  std::optional<Duration> timeout{};
  /// An action that takes this long is logged.
  std::optional<Duration> slow_after{};
};

/// One record processor, spoken to a line at a time. Where it fails, the cause of the Error says what it did, as in
/// "exited with code 1".
class Child {
 public:
  /// Returns the name of the error, or nothing. An early request was made before the action's line was complete.
  using CheckpointHandler = std::function<Task<std::string_view>(CheckpointRequest, bool early)>;

  /// Throws if it cannot be started.
  Child(Reaper& reaper, Relay& relay, const ChildOptions& options);

  int process_id() const { return process_.id(); }

  /// An action's line, or a piece of it.
  Task<> send(std::string bytes) { return write(std::move(bytes), true); }
  /// Answers checkpoint requests until it reports `action` done. An exception that its library swallowed is a failure.
  Task<> await_status(std::string_view action, CheckpointHandler checkpoint);
  /// Waits until it can say no more, and returns why.
  Task<std::string> until_gone();

  void kill() const;
  /// Closes its stdin, and after `patience` terminates and then kills it. Returns whether it left by itself.
  Task<bool> end(Duration patience);

 private:
  struct Heard {
    Message message;
    /// How much of its stdout had been read with this.
    size_t offset;
  };

  Task<> write(std::string bytes, bool is_action);
  Task<> pump(Pipe& pipe, int our_descriptor, bool& drained);
  Task<> check_for_exception();
  Instant deadline() const;
  Task<std::string> ending_or(std::string symptom);
  Error timed_out() const;

  Runtime& runtime_;
  Relay& relay_;
  const ChildOptions& options_;
  Signal changed_;
  Process process_;
  std::deque<Heard> inbox_;
  size_t output_read_ = 0;
  /// How much it had written to its stdout just before we wrote the end of the last action. No read crosses this.
  size_t output_before_action_ = 0;
  size_t errors_read_ = 0;
  ExceptionFinder exception_in_output_{false};
  ExceptionFinder exception_in_errors_{true};
  bool output_drained_ = false;
  bool errors_drained_ = false;
  TaskGroup pumps_;
};

}  // namespace tailrace::multilang
