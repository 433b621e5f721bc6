#pragma once

#include <deque>

#include "multilang/process.hpp"
#include "multilang/protocol.hpp"
#include "multilang/relay.hpp"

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
  /// Returns the name of the error, or nothing.
  using CheckpointHandler = std::function<Task<std::string_view>(CheckpointRequest)>;

  /// Throws if it cannot be started.
  Child(Reaper& reaper, Relay& relay, const ChildOptions& options);

  int process_id() const { return process_.id(); }
  /// How many messages it has sent that are still to be read.
  size_t unread() const { return inbox_.size(); }

  Task<> send(std::string bytes);
  /// Answers checkpoint requests until it reports `action` done.
  Task<> await_status(std::string_view action, CheckpointHandler checkpoint);
  /// Waits until it can say no more, and returns why.
  Task<std::string> until_gone();

  void kill() const;
  /// Closes its stdin, and after `patience` terminates and then kills it. Returns whether it left by itself.
  Task<bool> end(Duration patience);

 private:
  Task<> pump(Pipe& pipe, int our_descriptor, bool& drained);
  Instant deadline() const;
  Task<std::string> ending_or(std::string symptom);
  Error timed_out() const;

  Runtime& runtime_;
  Relay& relay_;
  const ChildOptions& options_;
  Signal changed_;
  Process process_;
  std::deque<Message> inbox_;
  bool output_drained_ = false;
  bool errors_drained_ = false;
  TaskGroup pumps_;
};

}  // namespace tailrace::multilang
