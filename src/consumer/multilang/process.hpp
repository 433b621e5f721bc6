#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/runtime/event_loop.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace::multilang {

/// Our end of a pipe, or another descriptor that never blocks. It is closed with this.
class Pipe {
 public:
  Pipe(EventLoop& loop, int descriptor);

  /// Each does what can be done at once, which may be nothing, and returns no value if the other end has been closed.
  std::optional<std::string> read(size_t at_most = SIZE_MAX);
  std::optional<size_t> write(std::string_view bytes);
  /// How many bytes are waiting to be read.
  size_t waiting() const;

  enum class Use { reading, writing };
  /// Notifies the signal once, when that use will not be in vain.
  CancelHandle notify_when_ready(Use use, Signal& signal);

 private:
  struct Descriptor;
  std::shared_ptr<Descriptor> descriptor_;
};

/// Collects every child of the control thread as it ends. That includes the orphans that fall to PID 1.
class Reaper {
 public:
  /// Must come before any other thread is started, because threads inherit which signals they block.
  static void prepare_process();

  explicit Reaper(EventLoop& loop);

  EventLoop& loop() const { return loop_; }
  /// `on_end` is given the status from `waitpid`.
  CancelHandle watch(int pid, std::function<void(int)> on_end);

 private:
  Task<> reap();

  EventLoop& loop_;
  Pipe signals_;
  Signal signalled_;
  std::map<int, std::function<void(int)>> watchers_;
  TaskGroup reaping_;
};

/// Where the program is, by way of PATH unless its name has a slash. Throws `Errc::invalid_argument`.
std::string find_program(const std::string& name);

/// A child in a process group of its own. The whole group is killed when the child ends, when this is destroyed, and
/// when our own process ends in any way.
class Process {
 public:
  /// Throws if it cannot be started. `changed` is notified when it ends.
  Process(Reaper& reaper, std::vector<std::string> command, Signal& changed);
  ~Process();

  int id() const { return id_; }
  /// As in "exited with code 3". Nothing while it runs.
  const std::optional<std::string>& ending() const { return ending_; }
  void signal_group(int signal) const;

  /// Resetting `input` is how the child gets its end of file.
  std::optional<Pipe> input;
  std::optional<Pipe> output;
  std::optional<Pipe> errors;

 private:
  int id_ = 0;
  std::optional<std::string> ending_;
  ScopeGuard lifeline_;
  CancelHandle watch_;
};

}  // namespace tailrace::multilang
