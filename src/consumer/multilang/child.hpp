#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "consumer/multilang/exception_finder.hpp"
#include "consumer/multilang/process.hpp"
#include "consumer/multilang/protocol.hpp"

namespace tailrace::multilang {

struct ChildOptions {
  std::vector<std::string> command;
  /// For each wait on the child. A checkpoint request starts it afresh, and other output does not.
  std::optional<Duration> timeout{};
  /// An action that takes this long is logged.
  std::optional<Duration> slow_after{};
  Protocol protocol = Protocol::kcl_2;
  AbsentImages absent_images = AbsentImages::as_they_are;
};

/// One record processor, and the exchange of lines with it. Where it fails, the cause of the Error says what it did, as
/// in "exited with code 1".
class Child {
 public:
  /// When a checkpoint was asked for. `before_action` is before we had written the last byte of the action's line.
  enum class Asked { before_action, during_action };
  /// Returns one of `checkpoint_error`, or nothing for success.
  using CheckpointHandler = std::function<Task<std::string_view>(CheckpointRequest, Asked)>;
  enum class Exit { by_itself, forced };

  /// Throws if it cannot be started. What it writes besides messages goes to our own stdout and stderr, and a write
  /// that is blocked there is given up at `run_ended`.
  Child(Reaper& reaper, const ChildOptions& options, std::stop_token run_ended);

  int process_id() const { return process_.id(); }

  /// Writes an action's line, or a piece of it.
  Task<> send(std::string bytes) { return write(std::move(bytes), Line::action); }
  /// Answers checkpoint requests until the child reports `action` done, and without a handler refuses them all. An
  /// exception that the child's library swallowed is a failure.
  Task<> await_status(std::string_view action, CheckpointHandler checkpoint = {});
  /// Waits until it has exited or closed its stdout, and says which.
  Task<std::string> until_gone();

  void kill() const;
  /// Closes its stdin, and after `patience` terminates and then kills it.
  Task<Exit> shut_down(Duration patience);

 private:
  enum class Line { action, checkpoint_reply };

  /// Its stdout or its stderr.
  struct OutputStream {
    Pipe& pipe;
    ExceptionFinder exceptions;
    size_t bytes_read = 0;
    bool drained = false;

    size_t bytes_written() const { return bytes_read + pipe.unread_bytes(); }
  };

  struct ReceivedMessage {
    Message message;
    /// How much of its stdout had been read with this.
    size_t offset;
  };

  /// Or until the child has exited. False if `limit` comes first.
  Task<bool> until_ready(Pipe& pipe, Pipe::Use use, Instant limit = Instant::max());
  Task<> write(std::string bytes, Line line);
  Task<> read_until_drained(OutputStream& stream);
  Task<> check_for_exception();
  Instant deadline() const;
  Error timed_out() const;
  Task<std::string> exit_status_or(std::string symptom);

  Runtime& runtime_;
  const ChildOptions& options_;
  std::stop_token run_ended_;
  Signal changed_;
  Process process_;
  OutputStream stdout_{*process_.output, ExceptionFinder(false)};
  OutputStream stderr_{*process_.errors, ExceptionFinder(true)};
  std::deque<ReceivedMessage> inbox_;
  /// How much it had written to its stdout just before we wrote the end of the last action. No read crosses this
  /// offset, so a message's own offset tells on which side of it the message was written.
  size_t stdout_before_action_ = 0;
  TaskGroup readers_;
};

}  // namespace tailrace::multilang
