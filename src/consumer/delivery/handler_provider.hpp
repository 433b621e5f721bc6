// How a Consumer gets its ShardHandlers, whether they call the application's code, a sink or a child process.
#pragma once

#include <functional>
#include <memory>

#include "base/logger.hpp"
#include "base/runtime/event_loop.hpp"
#include "consumer/delivery/shard_handler.hpp"
#include "consumer/worker.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::consumer {

/// What a run offers its handlers. It outlives them.
struct RunContext {
  EventLoop& loop;
  const WorkerConfig& config;

  /// Stops the run, which then throws the error.
  std::function<void(Error)> fail;
  /// Stops it as `stopAfterRecords` does, with no call of `RunHandlers::request_stop`.
  std::function<void()> request_stop;
  Logger log{config.log, config.settings.log_level};
};

/// What the handlers of one run share. It outlives them, and its methods are called on the control thread.
class RunHandlers {
 public:
  virtual ~RunHandlers() = default;

  /// Comes before any lease is taken. What it throws ends the run, and a stop cancels it.
  virtual Task<> check() { co_return; }
  virtual std::unique_ptr<ShardHandler> make_handler(Progress& progress) = 0;
  /// The application has asked for a stop. `patience` is how long output that makes no progress may hold it up.
  virtual void request_stop(Duration /*patience*/) {}
  /// Comes after the worker has ended, well or badly.
  virtual Task<> finish() { co_return; }
};

/// For handlers that need none of the other steps.
inline std::unique_ptr<RunHandlers> handlers_made_by(HandlerFactory factory) {
  struct Plain final : RunHandlers {
    explicit Plain(HandlerFactory given) : make(std::move(given)) {}
    std::unique_ptr<ShardHandler> make_handler(Progress& progress) override { return make(progress); }
    HandlerFactory make;
  };
  return std::make_unique<Plain>(std::move(factory));
}

/// For handlers that run none of the application's code, apart from its dead-letter callback.
inline void drop_unused_handler_threads(WorkerConfig& config) {
  if (config.settings.on_handler_failure != FailureAction::dead_letter || !config.dead_letter)
    config.settings.handler_threads = 0;
}

}  // namespace tailrace::consumer

/// The private side of a BuiltInHandler. Several consumers may use one at the same time.
class tailrace::detail::HandlerProvider {
 public:
  virtual ~HandlerProvider() = default;

  /// May change one run's copy of the configuration, before its threads start.
  virtual void adjust(consumer::WorkerConfig& /*config*/) const {}
  /// How long a stop can take beyond `shutdownGraceMillis`, to leave the fleet and to finish.
  virtual Duration stop_margin() const { return 8s; }
  virtual std::unique_ptr<consumer::RunHandlers> open(const consumer::RunContext& context) = 0;
};
