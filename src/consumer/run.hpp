#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "consumer/delivery/handler_provider.hpp"

namespace tailrace::consumer {

/// One run of a Consumer in the real world: its threads, its worker and its handlers.
class Run {
 public:
  /// `Consumer::run` gives everything the whole grace. A run in the background gives up sooner on what makes no
  /// progress.
  enum class Stop { patient, bounded };

  /// Starts the pools' threads, and contacts nothing.
  Run(WorkerConfig config, std::shared_ptr<detail::HandlerProvider> provider, Stop stop);
  ~Run();

  /// These are for any thread at any time, and never wait.
  void request_stop();
  void tell_worker(std::function<void(Worker&)> request);
  std::stop_token stop_token() const { return stop_.get_token(); }
  const WorkerConfig& config() const { return config_; }
  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }
  /// How long a stop waits for a sink or a service that makes no progress, and how long it can take in all.
  Duration stop_patience() const { return stop_patience_; }
  Duration stop_limit() const { return stop_limit_; }

  /// These are for the control thread, which runs `consume` on the loop and then calls `close`.
  EventLoop& loop();
  Task<> consume();
  Task<> until_stop_requested();
  /// Destroys the worker and the loop. It blocks until no handler is running.
  void close();

 private:
  struct Parts;

  WorkerConfig config_;
  Duration stop_limit_;
  Duration stop_patience_;
  std::stop_source stop_;
  std::unique_ptr<Parts> parts_;
  std::shared_ptr<Mailbox> mailbox_;
};

}  // namespace tailrace::consumer
