#include "consumer/multilang/process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include <fmt/format.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/resources.hpp"
#include "base/text.hpp"

namespace tailrace::multilang {
namespace {

/// A signalfd gets SIGCHLD only if every thread blocks it. In a process where one does not, this finds the exit.
constexpr Duration reap_interval = 250ms;

Error system_failure(std::string_view what, int number, const std::string& remedy = {}) {
  if (const std::optional<Error> shortage = number == EAGAIN ? out_of_threads() : shortage_of_errno(number))
    return {Errc::io, fmt::format("cannot {}: {}", what, shortage->cause()), shortage->remedy()};
  return {Errc::io, fmt::format("cannot {}: {}", what, std::generic_category().message(number)), remedy};
}

FileDescriptor open_child_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  FileDescriptor descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!descriptor.is_open()) throw system_failure("watch for processors that end", errno);
  return descriptor;
}

int spawn_processor(const std::vector<std::string>& command, std::array<int, 3> streams,
                    const KillSwitch& kill_switch) {
  const std::string program = find_program(command.at(0));
  const auto pid = spawn_process(program, command, streams, ProcessGroup::its_own, kill_switch);
  if (pid) return *pid;
  const int error = pid.error().value();
  throw system_failure(
      fmt::format("start the processor '{}'", program), error,
      error == ENOENT ? "check the interpreter on its #! line, and that the line does not end in CRLF" : "");
}

}  // namespace

Reaper::Reaper(EventLoop& loop) : loop_(loop), signals_(loop, open_child_signals()), signalled_(loop), reaping_(loop) {
  reaping_.spawn(reap());
}

CancelHandle Reaper::watch(int pid, std::function<void(int)> on_exit) {
  watchers_[pid] = std::move(on_exit);
  return CancelHandle([this, pid] { watchers_.erase(pid); });
}

Task<> Reaper::reap() {
  for (;;) {
    signals_.read();
    // __WNOTHREAD leaves other threads' children alone. A credential_process is waited for by the thread that ran it.
    for (int status = 0, pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0;) {
      if (auto watcher = watchers_.extract(pid)) watcher.mapped()(status);
    }
    const CancelHandle ready = signals_.when_ready(Pipe::Use::reading, [this] { signalled_.notify(); });
    co_await signalled_.wait(loop_.now() + reap_interval);
  }
}

std::string find_program(const std::string& name) {
  const auto is_file = [](const std::filesystem::path& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored);
  };
  const std::string folders = name.contains('/') ? "" : environment_variable("PATH").value_or("/bin:/usr/bin");
  for (const std::string_view folder : split(folders, ':')) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    if (is_file(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  const std::string cause = fmt::format("cannot start the processor '{}'", name);
  if (!name.contains('/')) {
    throw Error(Errc::invalid_argument, cause + ": no executable of that name is on PATH",
                is_file(name) ? "write it as ./" + name : "executableName is cut at spaces, with no quoting or shell");
  }
  if (is_file(name)) throw Error(Errc::invalid_argument, cause + ": it is not executable", "chmod +x it");
  throw Error(Errc::invalid_argument, cause + ": there is no such file",
              "a relative path starts at the working directory");
}

Process::Process(Reaper& reaper, const std::vector<std::string>& command, Signal& changed) try {
  PipeEnds in;
  PipeEnds out;
  PipeEnds err;
  kill_switch_.emplace();
  id_ = spawn_processor(command, {in.read_end.number(), out.write_end.number(), err.write_end.number()}, *kill_switch_);
  input.emplace(reaper.loop(), std::move(in.write_end));
  output.emplace(reaper.loop(), std::move(out.read_end));
  errors.emplace(reaper.loop(), std::move(err.read_end));
  watch_ = reaper.watch(id_, [this, &changed](int status) {
    exit_status_ = WIFEXITED(status) ? fmt::format("exited with code {}", WEXITSTATUS(status))
                                     : fmt::format("was killed by signal {}", WTERMSIG(status));
    kill_switch_.reset();  // This kills what is left of its group.
    watch_ = {};           // Its number is free now, and a later child may be given it.
    changed.notify();
  });
} catch (const std::system_error& failure) {
  throw system_failure("make a pipe for a processor", failure.code().value());
}

Process::~Process() { signal_group(SIGKILL); }

void Process::signal_group(int signal) const {
  if (!exit_status_) kill(-id_, signal);
}

}  // namespace tailrace::multilang
