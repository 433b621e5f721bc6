#pragma once

#include "base/runtime/backoff.hpp"
#include "consumer/delivery/shard_handler.hpp"
#include "consumer/monitoring/held_shard.hpp"
#include "consumer/stop_condition.hpp"

namespace tailrace::consumer {

enum class Attempt {
  succeeded,
  failed,
  /// The session stopped being active first.
  interrupted,
};

/// The pauses before a handler that failed is called again.
Backoff handler_backoff(const Settings& settings);

/// One handler on one shard: makes the calls to it, and says for how long they may be made.
///
/// The lease can be lost, or the worker told to stop, during any `co_await`. So whoever uses a session asks `active`
/// again after each one, and every wait here ends early once that is false.
class HandlerSession {
 public:
  HandlerSession(const Context& worker, HeldShard& held, StopCondition& stop_condition, Progress& batches,
                 const HandlerFactory& make_handler)
      : context(worker), shard(held), stop(stop_condition), progress(batches), handler(make_handler(batches)) {}

  struct FailedCall {
    std::string_view name;
    Instant began;
  };

  bool holds_shard() const { return !stop.stopping() && shard.tenure.state() == fleet::Tenure::State::held; }
  /// Whether the handler may be given more records.
  bool active() const { return holds_shard() && !progress.starting_over(); }

  template <class Predicate>
  Task<> wait_until(Predicate done, Instant deadline = Instant::max()) {
    co_await shard.tenure.changed().until([&] { return done() || !active(); }, deadline);
  }
  Task<> wait_for(Duration time) {
    return wait_until([] { return false; }, context.runtime.now() + time);
  }
  /// It ends early if an operator gives an order, which may be to skip what has failed.
  Task<> back_off(Backoff& backoff);
  Task<> wait_while_paused();

  /// Makes one of the handler's calls. What it throws is counted and logged, and kept as `last_failure`.
  Task<Attempt> call(std::string_view name, std::function<Task<>()> invoke);
  /// Never returns `failed`.
  Task<Attempt> call_until_it_succeeds(std::string_view name, std::function<Task<>()> invoke);
  const std::string& last_failure() const { return last_failure_; }
  /// Tells the lease and the log what the shard is held up by, if anything.
  void report_failing_record() const;
  /// Nothing unless the last call failed.
  const std::optional<FailedCall>& failed_call() const { return failed_call_; }

  const Context& context;
  HeldShard& shard;
  StopCondition& stop;
  Progress& progress;
  const std::unique_ptr<ShardHandler> handler;

 private:
  std::string last_failure_;
  std::optional<FailedCall> failed_call_;
};

}  // namespace tailrace::consumer
