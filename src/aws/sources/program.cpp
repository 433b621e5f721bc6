#include "aws/sources/program.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include "aws/sources/descriptor.hpp"
#include "aws/sources/exit_guard.hpp"
#include "aws/sources/terminal.hpp"
#include "base/text.hpp"

namespace tailrace::aws::sources {
namespace {

constexpr size_t largest_output = size_t{1} << 20;
constexpr size_t longest_complaints = 2000;

/// A pipe from the program, and what has come through it.
struct Capture {
  /// Returns 0, or the number of the error.
  int open() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
    ours.reset(ends[0]);
    theirs.reset(ends[1]);
    return fcntl(ours.number(), F_SETFL, O_NONBLOCK) == 0 ? 0 : errno;
  }

  void take_what_has_come() {
    std::array<char, 4096> bytes{};
    while (ours.number() >= 0 && text.size() <= largest_output) {
      const ssize_t size = read(ours.number(), bytes.data(), bytes.size());
      if (size < 0) return;
      if (size == 0) ours.reset();
      text.append(bytes.data(), static_cast<size_t>(size));
    }
  }

  /// Drops whole lines, since the rest of a line could be a secret without the name that gives it away.
  void keep_last_lines() {
    if (text.size() > longest_complaints) text.erase(0, text.find('\n', text.size() - longest_complaints));
  }

  Descriptor ours;
  Descriptor theirs;
  std::string text;
};

/// Libraries open some descriptors without close-on-exec, and the program must not keep our connections open.
void close_other_descriptors(posix_spawn_file_actions_t& files) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int descriptor = parse_number<int>(entry.path().filename().native()).value_or(0);
    if (descriptor > STDERR_FILENO) posix_spawn_file_actions_addclose(&files, descriptor);
  }
}

/// Has the kernel kill a process, or a group if `owner` is negative, should this process die while the object lasts.
/// When one end of the pipe is closed, the owner of the other is signalled. That covers `_Exit` and fatal signals, at
/// which no code of ours runs.
class Lifeline {
 public:
  explicit Lifeline(pid_t owner) {
    std::array<int, 2> numbers{};
    if (pipe2(numbers.data(), O_CLOEXEC) != 0) return;
    for (size_t index = 0; const int end : numbers) {
      ends_.at(index++).reset(end);
      fcntl(end, F_SETOWN, owner);
      fcntl(end, F_SETSIG, SIGKILL);
      fcntl(end, F_SETFL, O_ASYNC);
    }
  }
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline() {
    for (const Descriptor& end : ends_) fcntl(end.number(), F_SETFL, 0);
  }

 private:
  std::array<Descriptor, 2> ends_;
};

/// Killed with this, unless it has ended.
class RunningProgram {
 public:
  RunningProgram() = default;
  RunningProgram(const RunningProgram&) = delete;
  RunningProgram& operator=(const RunningProgram&) = delete;
  ~RunningProgram() {
    if (pid_ == 0) return;
    kill(own_group_ ? -pid_ : pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  /// Returns 0, or the number of the error. It keeps our stderr if `complaints` is negative.
  int start(std::vector<std::string>& words, int output, int complaints) {
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (complaints >= 0) posix_spawn_file_actions_adddup2(&files, complaints, STDERR_FILENO);
    if (isatty(STDIN_FILENO) == 0) posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    close_other_descriptors(files);

    // The program must not inherit the signals that we block or ignore.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    const int flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (own_group_ ? POSIX_SPAWN_SETPGROUP : 0);
    posix_spawnattr_setflags(&attributes, static_cast<short>(flags));
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);

    const int error = posix_spawnp(&pid_, arguments[0], &files, &attributes, arguments.data(), environ);
    if (error != 0) pid_ = 0;
    if (error == 0) lifeline_.emplace(own_group_ ? -pid_ : pid_);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
  }

  /// As `ProgramOutcome::failure`. Null while it runs.
  std::optional<std::string> ending() {
    // If this process ignores SIGCHLD, the call fails once the program has ended, and only the output can tell.
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) == 0) return std::nullopt;
    pid_ = 0;
    if (WIFSIGNALED(status)) return fmt::format("was killed by signal {}", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ? "" : fmt::format("exited with {}", WEXITSTATUS(status));
  }

 private:
  pid_t pid_ = 0;
  /// A group of its own lets us kill what a script has started, but only our group may prompt on our terminal.
  bool own_group_ = !has_terminal();
  std::optional<Lifeline> lifeline_;
};

}  // namespace

ProgramOutcome run_program(std::vector<std::string> words, Duration timeout) {
  const ExitGuard guard;
  Capture output;
  Capture complaints;
  RunningProgram program;
  int error = output.open();
  if (error == 0 && isatty(STDERR_FILENO) == 0) error = complaints.open();
  if (error == 0) error = program.start(words, output.theirs.number(), complaints.theirs.number());
  if (error != 0) return {.failure = "could not be started: " + std::generic_category().message(error)};
  output.theirs.reset();
  complaints.theirs.reset();

  // The end is the program's exit and not that of its pipes, which an agent that it has started may keep open.
  const Instant deadline = std::chrono::steady_clock::now() + timeout;
  std::optional<std::string> ending;
  while (!ending) {
    ExitGuard::check();
    std::array pipes{pollfd{output.ours.number(), POLLIN, 0}, pollfd{complaints.ours.number(), POLLIN, 0}};
    poll(pipes.data(), pipes.size(), static_cast<int>(to_millis(ExitGuard::check_interval)));
    ending = program.ending();
    output.take_what_has_come();
    complaints.take_what_has_come();
    complaints.keep_last_lines();
    if (output.text.size() > largest_output) ending = "wrote more than 1 MiB";
    if (!ending && std::chrono::steady_clock::now() >= deadline)
      ending = fmt::format("did not finish within {:g} s", to_seconds(timeout));
  }
  return {std::move(output.text), std::string(trim(complaints.text)), *ending};
}

}  // namespace tailrace::aws::sources
