#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "base/runtime/event_loop.hpp"
#include "consumer/worker.hpp"

namespace tailrace::cli {

/// Turns SIGINT, SIGTERM and SIGHUP into a clean stop of a worker, and sees that the stop is prompt. The process ends
/// with a failure at a second signal, when the stop is stuck, and when it outlasts its limit. That is as safe as a
/// crash, since only what is done is ever checkpointed.
class StopSignals {
 public:
  struct Stoppable {
    const consumer::WorkerConfig& config;
    /// Called on the control thread. `patience` is how long output that is stuck may hold up the checkpoint.
    std::function<void(Duration patience)> request_stop;
    /// What the stop can take beyond the handlers' grace.
    Duration margin;
  };

  /// Must come before any other thread is started, because threads inherit which signals they block. Until `run`,
  /// there is nothing to finish, and a signal ends the process at once with the exit code 0.
  StopSignals();
  ~StopSignals();

  /// Turns the loop until `work` ends, and throws what it did.
  void run(EventLoop& loop, Task<> work, const Stoppable& worker);

 private:
  void await_signals(const std::stop_token& dismissed);
  /// Ends only if the worker can be cancelled.
  Task<> oversee(EventLoop& loop, const Stoppable& worker);

  std::mutex mutex_;
  /// Set by `run`.
  std::function<void()> tell_control_thread_;
  Duration limit_{};
  /// The control thread counts these during a stop, to show that it is not blocked.
  std::atomic<uint64_t> heartbeats_ = 0;
  std::jthread thread_;
};

}  // namespace tailrace::cli
