#include "cli/stop_signals.hpp"

#include <csignal>
#include <cstdlib>

#include "cli/command.hpp"

namespace tailrace::cli {
namespace {

constexpr auto echo_time = 100ms;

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

/// Returns early on a signal. Suspending the process only interrupts the wait.
void wait_for_signal(const timespec* limit) {
  const sigset_t signals = stop_signals();
  while (sigtimedwait(&signals, nullptr, limit) < 0 && errno == EINTR) {
  }
}

}  // namespace

void StopSignals::block() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

StopSignals::StopSignals(std::function<void()> request_stop, Duration limit)
    : thread_([stop = std::move(request_stop), limit](const std::stop_token& dismissed) {
        wait_for_signal(nullptr);
        if (dismissed.stop_requested()) return;
        stop();
        // `timeout`, npm and some inits pass on a signal that its group gets too, which is one request and not two.
        const timespec echo{.tv_nsec = std::chrono::nanoseconds(echo_time).count()};
        const auto echoes_end = std::chrono::steady_clock::now() + echo_time;
        while (!dismissed.stop_requested() && std::chrono::steady_clock::now() < echoes_end) wait_for_signal(&echo);
        if (dismissed.stop_requested()) return;
        const timespec patience{.tv_sec = std::chrono::ceil<std::chrono::seconds>(limit).count()};
        wait_for_signal(&patience);
        if (dismissed.stop_requested()) return;
        print_failure("stopped before the work in hand was finished; it will be delivered again");
        std::_Exit(static_cast<int>(ExitCode::failed));
      }) {}

StopSignals::~StopSignals() {
  thread_.request_stop();
  pthread_kill(thread_.native_handle(), SIGINT);
}

}  // namespace tailrace::cli
