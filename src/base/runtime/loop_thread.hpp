// How a blocking public API calls coroutines: on an EventLoop that has a thread of its own.
#pragma once

#include <concepts>
#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <type_traits>

#include "base/runtime/event_loop.hpp"
#include "base/runtime/task_group.hpp"

namespace tailrace {

/// The thread that waits in `LoopThread::call`, as the call's task sees it.
class BlockedCaller {
 public:
  /// Runs `work` on that thread while the loop goes on, and throws what it did. A user's callback belongs there: it
  /// may block, or need the thread's own state. Await one at a time, and do not cancel it, since `work` runs on.
  Task<> run(Callback work);

 private:
  friend class LoopThread;
  explicit BlockedCaller(std::mutex& mutex) : mutex_(mutex) {}

  /// The LoopThread's, which guards the members below.
  std::mutex& mutex_;
  std::condition_variable woken_;
  Callback work_;
  std::coroutine_handle<> awaiting_work_;
  bool is_done_ = false;
  std::exception_ptr failure_;
};

/// Turns a loop from the first call until it is destroyed. Declare it after everything that uses the loop: those are
/// then made before its thread starts, and destroyed after it has ended.
class LoopThread {
 public:
  explicit LoopThread(EventLoop& loop) : loop_(loop), mailbox_(loop.mailbox()), stop_requested_(loop), calls_(loop) {}
  /// Waits for the calls that have begun.
  ~LoopThread();

  /// Calls `start` on the loop's thread, waits for the task that it returns, and returns or throws what that did.
  /// `start` may take a `BlockedCaller&`. Calls from several threads run side by side. One from the loop's own thread
  /// would wait for ever, and throws `Errc::invalid_argument`.
  template <std::invocable<BlockedCaller&> Start>
  auto call(Start start) {
    using Value = decltype(start(std::declval<BlockedCaller&>()).await_resume());
    if constexpr (std::is_void_v<Value>) {
      run(std::ref(start));
    } else {
      std::optional<Value> result;
      run([&](BlockedCaller& caller) -> Task<> { result.emplace(co_await start(caller)); });
      return std::move(*result);
    }
  }
  template <std::invocable Start>
  auto call(Start start) {
    return call([&start](BlockedCaller&) { return start(); });
  }

 private:
  using StartTask = std::function<Task<>(BlockedCaller&)>;

  void run(const StartTask& start);
  Task<> serve(const StartTask& start, BlockedCaller& caller);
  void turn_loop();

  EventLoop& loop_;
  std::shared_ptr<Mailbox> mailbox_;

  // Used only on the loop's thread.
  bool is_stopping_ = false;
  Signal stop_requested_;
  TaskGroup calls_;

  std::mutex mutex_;
  std::set<BlockedCaller*> callers_;
  std::condition_variable caller_left_;
  /// Set if the loop itself has thrown, as it can when memory runs out. Every call then throws the same.
  std::exception_ptr loop_failure_;
  bool had_headroom_ = false;
  std::jthread thread_;
};

}  // namespace tailrace
