#include "consumer/multilang/process.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/resources.hpp"
#include "base/text.hpp"

namespace tailrace::multilang {
namespace {

Error cannot(std::string_view what, int number, const std::string& remedy = {}) {
  if (const std::optional<Error> shortage = number == EAGAIN ? out_of_threads() : shortage_of_errno(number))
    return {Errc::io, fmt::format("cannot {}: {}", what, shortage->cause()), shortage->remedy()};
  return {Errc::io, fmt::format("cannot {}: {}", what, std::generic_category().message(number)), remedy};
}

int checked(int result, std::string_view what) {
  if (result >= 0) return result;
  throw cannot(what, errno);
}

/// Both ends of a new pipe, each closed with this unless it has been taken.
struct PipeEnds {
  PipeEnds() { checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe for a processor"); }
  PipeEnds(const PipeEnds&) = delete;
  PipeEnds& operator=(const PipeEnds&) = delete;
  ~PipeEnds() {
    for (const int end : ends) {
      if (end >= 0) close(end);
    }
  }
  int take(size_t index) { return std::exchange(ends.at(index), -1); }

  std::array<int, 2> ends{};
};

sigset_t child_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

int open_child_signals() {
  const sigset_t signals = child_signal();
  return checked(signalfd(-1, &signals, SFD_CLOEXEC), "watch for processors that end");
}

/// When one end of this pipe is closed, the kernel signals the owner of the other. We hold both, so the group is
/// killed even if we are. PR_SET_PDEATHSIG would miss a processor that was started by a wrapper script.
void arm_lifeline(const PipeEnds& pipe, int group) {
  for (const int end : pipe.ends) {
    fcntl(end, F_SETOWN, -group);
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
  }
}

/// Libraries open some descriptors without close-on-exec, and a child must not keep our connections open.
void keep_descriptors_from_children() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int descriptor = parse_number<int>(entry.path().filename().native()).value_or(0);
    if (descriptor > STDERR_FILENO) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
}

/// Returns 0, or the number of the error.
int spawn(int& pid, const std::string& program, std::vector<std::string> words, std::array<int, 3> streams) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (int target = 0; const int stream : streams) posix_spawn_file_actions_adddup2(&files, stream, target++);

  // The child must not inherit the signals that we block or ignore.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  const int error = posix_spawn(&pid, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

struct Pipe::Descriptor : asio::posix::stream_descriptor {
  using asio::posix::stream_descriptor::stream_descriptor;
};

Pipe::Pipe(EventLoop& loop, int descriptor) : descriptor_(std::make_shared<Descriptor>(loop.io_context(), descriptor)) {
  descriptor_->native_non_blocking(true);
}

std::optional<std::string> Pipe::read(size_t at_most) {
  std::array<char, size_t{64} << 10> buffer;
  const ssize_t count = ::read(descriptor_->native_handle(), buffer.data(), std::min(buffer.size(), at_most));
  if (count == 0 || (count < 0 && errno != EAGAIN)) return std::nullopt;
  return std::string(buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
}

std::optional<size_t> Pipe::write(std::string_view bytes) {
  const ssize_t count = ::write(descriptor_->native_handle(), bytes.data(), bytes.size());
  if (count < 0 && errno != EAGAIN) return std::nullopt;
  return std::max<ssize_t>(count, 0);
}

size_t Pipe::waiting() const {
  int count = 0;
  checked(ioctl(descriptor_->native_handle(), FIONREAD, &count), "look into a processor's pipe");
  return static_cast<size_t>(count);
}

CancelHandle Pipe::notify_when_ready(Use use, Signal& signal) {
  auto wanted = std::make_shared<Signal*>(&signal);
  descriptor_->async_wait(use == Use::reading ? Descriptor::wait_read : Descriptor::wait_write,
                          [weak = std::weak_ptr(wanted)](std::error_code) {
                            if (const auto still_wanted = weak.lock()) (*still_wanted)->notify();
                          });
  return CancelHandle([owner = std::move(wanted), descriptor = descriptor_] { descriptor->cancel(); });
}

void Reaper::prepare_process() {
  std::signal(SIGCHLD, SIG_DFL);  // If it was left ignored, the kernel would discard every exit status.
  const sigset_t signals = child_signal();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

Reaper::Reaper(EventLoop& loop) : loop_(loop), signals_(loop, open_child_signals()), signalled_(loop), reaping_(loop) {
  reaping_.spawn(reap());
}

CancelHandle Reaper::watch(int pid, std::function<void(int)> on_end) {
  watchers_[pid] = std::move(on_end);
  return CancelHandle([this, pid] { watchers_.erase(pid); });
}

Task<> Reaper::reap() {
  for (;;) {
    signals_.read();
    // Not other threads' children: a credential_process is waited for by the thread that ran it.
    for (int status = 0, pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0;) {
      if (auto watcher = watchers_.extract(pid)) watcher.mapped()(status);
    }
    const CancelHandle ready = signals_.notify_when_ready(Pipe::Use::reading, signalled_);
    co_await signalled_.wait();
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

Process::Process(Reaper& reaper, std::vector<std::string> command, Signal& changed) {
  const std::string program = find_program(command.at(0));
  keep_descriptors_from_children();
  PipeEnds in;
  PipeEnds out;
  PipeEnds err;
  auto lifeline = std::make_unique<PipeEnds>();
  const std::array streams{in.ends[0], out.ends[1], err.ends[1]};
  int error = spawn(id_, program, command, streams);
  if (error == ENOEXEC) {
    // As Java does, for a script that has no #! line.
    command[0] = program;
    command.insert(command.begin(), "sh");
    error = spawn(id_, "/bin/sh", command, streams);
  }
  if (error != 0) {
    throw cannot(fmt::format("start the processor '{}'", program), error,
                 error == ENOENT ? "check the interpreter on its #! line, and that the line does not end in CRLF" : "");
  }

  arm_lifeline(*lifeline, id_);
  lifeline_ = ScopeGuard([pipe = std::move(lifeline)] {});
  input.emplace(reaper.loop(), in.take(1));
  output.emplace(reaper.loop(), out.take(0));
  errors.emplace(reaper.loop(), err.take(0));
  watch_ = reaper.watch(id_, [this, &changed](int status) {
    ending_ = WIFEXITED(status) ? fmt::format("exited with code {}", WEXITSTATUS(status))
                                : fmt::format("was killed by signal {}", WTERMSIG(status));
    lifeline_ = {};
    watch_ = {};  // Its number is free now, and a later child may be given it.
    changed.notify();
  });
}

Process::~Process() { signal_group(SIGKILL); }

void Process::signal_group(int signal) const {
  if (!ending_) kill(-id_, signal);
}

}  // namespace tailrace::multilang
