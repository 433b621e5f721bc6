#pragma once

#include <list>
#include <utility>

#include "base/runtime/runtime.hpp"

namespace tailrace {

/// A condition variable for coroutines. Waiters resume on a later turn of the loop, never inside `notify`, and must
/// check their condition again. It must outlive them.
class Signal {
 public:
  explicit Signal(Runtime& runtime) : runtime_(runtime) {}
  Signal(const Signal&) = delete;
  Signal& operator=(const Signal&) = delete;

  void notify() {
    for (Waiter& waiter : waiters_) {
      if (!std::exchange(waiter.notified, true)) waiter.wake_up = runtime_.call_at(runtime_.now(), waiter.coroutine);
    }
  }

  /// Returns at the next `notify`, or at the deadline.
  Task<> wait(Instant deadline = Instant::max()) {
    co_await suspend_until([&](std::coroutine_handle<> caller) {
      const auto waiter = waiters_.insert(waiters_.end(), {.coroutine = caller});
      if (deadline != Instant::max()) waiter->wake_up = runtime_.call_at(deadline, caller);
      return CancelHandle([this, waiter] { waiters_.erase(waiter); });
    });
  }

  /// Waits until `ready()` is true, checking it now and after each `notify`. Returns true once it is, and false if the
  /// deadline comes first. Without a deadline the result is always true.
  template <class Predicate>
  Task<bool> until(Predicate ready, Instant deadline = Instant::max()) {
    while (!ready()) {
      if (runtime_.now() >= deadline) co_return false;
      co_await wait(deadline);
    }
    co_return true;
  }

 private:
  struct Waiter {
    std::coroutine_handle<> coroutine;
    CancelHandle wake_up;
    bool notified = false;
  };

  Runtime& runtime_;
  std::list<Waiter> waiters_;
};

}  // namespace tailrace
