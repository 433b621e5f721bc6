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
  /// Destroying it passes it on.
  using Permit = ScopeGuard;

  explicit Semaphore(Runtime& runtime, size_t count = 1) : runtime_(runtime), free_(count) {}

  Task<Permit> acquire() {
    if (free_ > 0) {
      --free_;
      co_return make_permit();
    }
    Waiter waiter{Signal(runtime_)};
    line_.push_back(&waiter);
    const ScopeGuard if_cancelled([&] {
      if (!waiter.permit) line_.remove(&waiter);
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
    return Permit([this] { pass_on(); });
  }

  void pass_on() {
    if (line_.empty()) {
      ++free_;
      return;
    }
    line_.front()->permit = make_permit();
    line_.front()->served.notify();
    line_.pop_front();
  }

  Runtime& runtime_;
  size_t free_;
  std::list<Waiter*> line_;
};

}  // namespace tailrace
