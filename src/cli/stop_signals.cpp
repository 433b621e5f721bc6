#include "cli/stop_signals.hpp"

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>

#include <sys/wait.h>

#include "cli/command.hpp"
#include "cli/program_log.hpp"
#include "tailrace/process.hpp"

namespace tailrace::cli {
namespace {

/// `timeout`, npm and some inits pass on a signal that its group gets too. Two within this time are one request.
constexpr std::chrono::milliseconds repeated_signal_window{100};
constexpr std::chrono::milliseconds orphan_reap_interval{200};
constexpr int longest_exit_seconds = 4;

sigset_t stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // A blocked signal is kept even if it is ignored, which would defeat nohup.
  struct sigaction hang_up{};
  sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  return signals;
}

void wait_for_stop_signal() {
  const sigset_t signals = stop_signals();
  int received = 0;
  sigwait(&signals, &received);
}

}  // namespace

StopSignals::StopSignals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  thread_ = std::jthread([this](const std::stop_token& dismissed) { await_signals(dismissed); });
  // The thread's stack may have taken what AWS's libraries need to start, and they abort when they cannot allocate.
  if (const std::optional<Error> shortage = find_shortage()) fail_at_once(*shortage);
}

StopSignals::~StopSignals() {
  thread_.request_stop();
  pthread_kill(thread_.native_handle(), SIGINT);
  thread_.join();
  // A failure's message may block on a full pipe, and a signal must still end the process then.
  if (std::uncaught_exceptions() == 0) return;
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

void StopSignals::await_signals(const std::stop_token& dismissed) {
  wait_for_stop_signal();
  if (dismissed.stop_requested()) return;
  if (!has_run_begun_) std::_Exit(static_cast<int>(ExitCode::done));
  stop_.request_stop();

  // The consumer bounds its own stop. This thread bounds what the program does after it, such as a last log line.
  const auto window_end = std::chrono::steady_clock::now() + repeated_signal_window;
  for (int seconds_since_run = 0;;) {
    const sigset_t signals = stop_signals();
    const timespec second{.tv_sec = 1};
    const bool is_signalled = sigtimedwait(&signals, nullptr, &second) > 0;
    if (dismissed.stop_requested()) return;
    if (is_signalled && std::chrono::steady_clock::now() >= window_end) break;
    if (has_run_ended_ && ++seconds_since_run > longest_exit_seconds)
      fail_at_once(Error(Errc::io, "stopped, but a write to stderr or a disk is blocked"));
  }
  fail_at_once(Error(Errc::unavailable, "stopped before the work in hand was finished, because a second signal came",
                     "it will be delivered again"));
}

void StopSignals::run(Consumer& consumer, const BuiltInHandler& handler) {
  has_run_begun_ = true;
  consumer.start(handler, stop_.get_token());
  try {
    // As a container's first process we inherit every orphan, and they fall to the main thread. __WNOTHREAD leaves
    // alone the children of the library's threads, which wait for their own.
    while (!consumer.wait_for(orphan_reap_interval)) {
      while (::waitpid(-1, nullptr, WNOHANG | __WNOTHREAD) > 0) {
      }
    }
    has_run_ended_ = true;
  } catch (const Error& error) {
    has_run_ended_ = true;
    // A thread of the consumer is blocked, perhaps on stderr, where an ordinary message would block too.
    if (consumer.running()) fail_at_once(error);
    throw;
  }
}

}  // namespace tailrace::cli
