#include "cli/stop_signals.hpp"

#include <csignal>
#include <cstdlib>

#include "base/resources.hpp"
#include "base/runtime/task_group.hpp"
#include "cli/command.hpp"
#include "cli/program_log.hpp"

namespace tailrace::cli {
namespace {

constexpr Duration stop_tick = 100ms;
/// How long a table or a reader that takes nothing may hold up a stop, unless `shutdownGraceMillis` is set.
constexpr Duration usual_patience = 3s;
/// How long the lease table may keep a stop waiting, and how long the control thread may be blocked.
constexpr Duration longest_stall = 4s;
constexpr Duration start_up_patience = 500ms;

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

/// Returns whether one came. Suspending the process only interrupts the wait.
bool wait_for_signal(std::optional<Duration> limit) {
  const sigset_t signals = stop_signals();
  const timespec time{.tv_nsec = limit.value_or(Duration{}).count()};
  for (;;) {
    if (sigtimedwait(&signals, nullptr, limit ? &time : nullptr) >= 0) return true;
    if (errno != EINTR) return false;
  }
}

[[noreturn]] void stop_unfinished(std::string_view why) {
  fail_at_once(Error(Errc::unavailable, fmt::format("stopped before the work in hand was finished, because {}", why),
                     "it will be delivered again"));
}

/// Says what has kept the stop waiting for too long, if anything has.
std::optional<std::string> find_stall(EventLoop& loop, const aws::Service& service, Instant requested,
                                      Duration patience) {
  const Silence& calls = loop.silence_of(std::string(service.signing_name));
  // If it has answered since the request, the calls that hang may be a sink's, which are given up after `patience`.
  const Duration limit = calls.answered_at() > requested ? patience + longest_stall : std::max(patience, longest_stall);
  const auto has_stalled = [&](const Silence& silence) {
    return silence.since() && loop.now() - std::max({*silence.since(), calls.answered_at(), requested}) >= limit;
  };
  if (has_stalled(calls)) return fmt::format("{} has not answered for {:.0f} s", service.name, to_seconds(limit));
  // Without credentials, no call is even made.
  if (!has_stalled(loop.silence_of_blocking_io())) return std::nullopt;
  return fmt::format("the credentials or a file have kept it waiting for {:.0f} s", to_seconds(limit));
}

}  // namespace

StopSignals::StopSignals() {
  const sigset_t signals = stop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  thread_ = start_thread([this](const std::stop_token& dismissed) { await_signals(dismissed); });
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
  wait_for_signal(std::nullopt);
  if (dismissed.stop_requested()) return;
  std::unique_lock lock(mutex_);
  if (!tell_control_thread_) std::_Exit(static_cast<int>(ExitCode::done));
  tell_control_thread_();
  lock.unlock();

  // `timeout`, npm and some inits pass on a signal that its group gets too, which is one request and not two.
  const Instant echoes_end = std::chrono::steady_clock::now() + stop_tick;
  while (!dismissed.stop_requested() && std::chrono::steady_clock::now() < echoes_end) wait_for_signal(stop_tick);

  // Time is counted in ticks, so that a while in which the whole process was suspended is held against nobody.
  uint64_t seen = 0;
  for (Duration waited{}, blocked{}; !dismissed.stop_requested(); waited += stop_tick) {
    const uint64_t heartbeats = heartbeats_;
    blocked = std::exchange(seen, heartbeats) == heartbeats ? blocked + stop_tick : Duration{};
    if (blocked >= longest_stall) stop_unfinished("a write to stdout, stderr or a disk is blocked");
    if (waited >= limit_) stop_unfinished("shutdownGraceMillis has run out");
    if (wait_for_signal(stop_tick) && !dismissed.stop_requested()) stop_unfinished("a second signal came");
  }
}

void StopSignals::run(EventLoop& loop, Task<> work, const Stoppable& worker) {
  loop.run(race(loop, std::move(work), oversee(loop, worker)));
}

Task<> StopSignals::oversee(EventLoop& loop, const Stoppable& worker) {
  const consumer::WorkerConfig& config = worker.config;
  const auto signalled = std::make_shared<Signal>(loop);
  {
    const std::scoped_lock lock(mutex_);
    limit_ = config.settings.shutdown_grace + worker.margin;
    tell_control_thread_ = [weak = std::weak_ptr(signalled), mailbox = loop.mailbox()] {
      mailbox->post([weak] {
        if (const auto waiting = weak.lock()) waiting->notify();
      });
    };
  }
  co_await signalled->wait();

  const Duration grace = config.settings.shutdown_grace;
  const Duration patience = grace == Settings().shutdown_grace ? usual_patience : grace;
  const Instant requested = loop.now();
  worker.request_stop(patience);
  for (;;) {
    ++heartbeats_;
    co_await loop.sleep(stop_tick);
    // A worker that has not joined its fleet holds nothing.
    const bool has_joined = config.published->read(loop.now()).phase != Snapshot::Phase::starting;
    if (!has_joined && loop.now() - requested >= start_up_patience) co_return;
    const aws::Service& needed = config.application.empty() ? aws::kinesis : aws::dynamodb;
    if (const auto stall = find_stall(loop, needed, requested, patience)) stop_unfinished(*stall);
  }
}

}  // namespace tailrace::cli
