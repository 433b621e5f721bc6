#pragma once

#include <list>
#include <optional>

#include "base/runtime/signal.hpp"

namespace tailrace {

/// A semaphore for coroutines: first come, first served. It must outlive its permits and those who wait for one.
///
/// With one permit it is also how tasks share a look-up. Each takes the permit and then checks whether an earlier one
/// has stored the answer. If the task that is asking fails or is cancelled, the next in line asks.
class Semaphore {
 public:
  /// Destroying it releases it to the next waiter.
  using Permit = ScopeGuard;

  explicit Semaphore(Runtime& runtime, size_t count = 1) : runtime_(runtime), free_(count) {}

  Task<Permit> acquire() {
    if (free_ > 0) {
      --free_;
      co_return make_permit();
    }
    Waiter waiter{Signal(runtime_)};
    waiters_.push_back(&waiter);
    // A waiter that is cancelled leaves the queue. If it has just been served, its permit is released with its frame.
    const ScopeGuard if_cancelled([&] {
      if (!waiter.permit) waiters_.remove(&waiter);
    });
    co_await waiter.served.wait();
    co_return std::move(*waiter.permit);
  }

 private:
  struct Waiter {
    Signal served;
    std::optional<Permit> permit{};
  };

  Permit make_permit() {
    return Permit([this] { release(); });
  }

  void release() {
    if (waiters_.empty()) {
      ++free_;
      return;
    }
    waiters_.front()->permit = make_permit();
    waiters_.front()->served.notify();
    waiters_.pop_front();
  }

  Runtime& runtime_;
  size_t free_;
  std::list<Waiter*> waiters_;
};

}  // namespace tailrace
