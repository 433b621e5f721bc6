#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/runtime/signal.hpp"
#include "base/runtime/task_group.hpp"
#include "base/spawn.hpp"
#include "consumer/multilang/pipe.hpp"

namespace tailrace::multilang {

/// Collects the exit status of every child of the control thread. That includes the orphans that fall to PID 1.
class Reaper {
 public:
  explicit Reaper(EventLoop& loop);

  EventLoop& loop() const { return loop_; }
  /// `on_exit` is given the status from `waitpid`.
  CancelHandle watch(int pid, std::function<void(int)> on_exit);

 private:
  Task<> reap();

  EventLoop& loop_;
  Pipe signals_;
  Signal signalled_;
  std::map<int, std::function<void(int)>> watchers_;
  TaskGroup reaping_;
};

/// Where the program is, by a search of PATH unless its name has a slash. Throws `Errc::invalid_argument`.
std::string find_program(const std::string& name);

/// A child in a process group of its own. The whole group is killed when the child ends, when this is destroyed, and
/// when our own process ends in any way.
class Process {
 public:
  /// Throws if it cannot be started. `changed` is notified when it ends.
  Process(Reaper& reaper, const std::vector<std::string>& command, Signal& changed);
  ~Process();

  int id() const { return id_; }
  /// As in "exited with code 3". Nothing while it runs.
  const std::optional<std::string>& exit_status() const { return exit_status_; }
  void signal_group(int signal) const;

  /// Resetting `input` is how the child gets its end of file.
  std::optional<Pipe> input;
  std::optional<Pipe> output;
  std::optional<Pipe> errors;

 private:
  int id_ = 0;
  std::optional<std::string> exit_status_;
  std::optional<KillSwitch> kill_switch_;
  CancelHandle watch_;
};

}  // namespace tailrace::multilang
