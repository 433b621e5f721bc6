#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>

#include "base/runtime/thread_pool.hpp"
#include "consumer/run.hpp"

namespace tailrace::consumer {

/// A Run on a thread of its own, whose stop has a bound. Any thread may call it.
///
/// Two things keep the bound. The control thread cancels the run if a service that the stop needs is silent, which is
/// as safe as a crash. And whoever waits gives up on the control thread if that is blocked: in a log callback, or at
/// its very end, where it joins the handler threads. It is then left behind, and owns all that it and they touch.
class BackgroundRun {
 public:
  /// The run must be over, as after `stop_quietly`, before this is destroyed.
  BackgroundRun(std::shared_ptr<Run> run, const std::stop_token& stop);

  Run& run() const { return *run_; }

  /// Returns whether the run is over by the deadline, and throws if it has failed or been given up on.
  bool has_ended_by(Instant deadline);
  /// Stops and waits. A failure that has not been thrown yet is logged.
  void stop_quietly();
  /// Whether its thread still has work, even if that has been given up on.
  bool is_running() const;
  /// Whether its thread is done, and somebody has been told how the run ended.
  bool is_joined() const;

 private:
  class Status;

  std::shared_ptr<Run> run_;
  std::shared_ptr<Status> status_;
  std::stop_callback<std::function<void()>> on_stop_;
  ThreadPool thread_{1, ThreadPool::AtEnd::abandon};
  CancelHandle work_;
};

/// That long from now. A timeout that the clock cannot count up to means never.
Instant deadline_after(std::chrono::milliseconds timeout);

}  // namespace tailrace::consumer
