#pragma once

#include <atomic>
#include <stop_token>
#include <thread>

#include "tailrace/consumer.hpp"

namespace tailrace::cli {

/// Turns SIGINT, SIGTERM and SIGHUP into a clean stop of a consumer. The process ends with a failure at a second
/// signal, or when the consumer gives up on its stop. That is as safe as a crash, since only what is done is ever
/// checkpointed.
class StopSignals {
 public:
  /// Must come before any other thread is started, because threads inherit which signals they block. Until `run`,
  /// there is nothing to finish, and a signal ends the process at once with the exit code 0.
  StopSignals();
  ~StopSignals();

  /// Returns when the run is over, or throws what it did.
  void run(Consumer& consumer, const BuiltInHandler& handler);

 private:
  void await_signals(const std::stop_token& dismissed);

  std::atomic<bool> has_run_begun_ = false;
  std::atomic<bool> has_run_ended_ = false;
  std::stop_source stop_;
  std::jthread thread_;
};

}  // namespace tailrace::cli
