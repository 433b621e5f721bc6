#pragma once

#include <exception>
#include <functional>
#include <list>
#include <stop_token>

#include "base/runtime/signal.hpp"

namespace tailrace {

/// Owns tasks that run side by side. Destroying it cancels them, so declare it after everything they use.
/// A task must not cancel or destroy its own group.
class TaskGroup {
 public:
  using FailureHandler = std::function<void(std::exception_ptr)>;

  /// What a task throws goes to `on_failure`, or without one is kept for `join`.
  explicit TaskGroup(Runtime& runtime, FailureHandler on_failure = {})
      : runtime_(runtime), on_failure_(std::move(on_failure)), changed_(runtime) {}

  /// The task starts on a later turn of the loop.
  void spawn(Task<> task);
  void cancel();
  size_t size() const { return members_.size(); }

  /// Waits until at most `still_running` tasks remain. Rethrows as soon as one has failed.
  Task<> join(size_t still_running = 0);

 private:
  struct Member {
    Task<> task;
    CancelHandle next_step;
  };

  Task<> supervise(Task<> task, std::list<Member>::iterator member);

  Runtime& runtime_;
  FailureHandler on_failure_;
  std::exception_ptr failure_;
  Signal changed_;
  std::list<Member> members_;
};

/// Runs `step` for each element, at most `width` at a time. The first failure cancels the rest.
template <class Range, class Step>
Task<> for_each_concurrently(Runtime& runtime, Range& elements, size_t width, Step step) {
  TaskGroup group(runtime);
  for (auto& element : elements) {
    co_await group.join(width - 1);
    group.spawn(step(element));
  }
  co_await group.join();
}

/// Runs both until either ends, and cancels the other.
Task<> race(Runtime& runtime, Task<> first, Task<> second);
/// Ends when another thread asks for the stop.
Task<> wait_for_stop(Runtime& runtime, std::stop_token stop);

}  // namespace tailrace
