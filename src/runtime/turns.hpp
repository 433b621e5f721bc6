#pragma once

#include <list>
#include <optional>

#include "runtime/signal.hpp"

namespace tailrace {

/// A semaphore for coroutines: first come, first served. It must outlive its turns and those who wait for one.
class Turns {
 public:
  Turns(Runtime& runtime, size_t count) : runtime_(runtime), free_(count) {}

  /// The turn lasts until the result is destroyed.
  Task<Pending> take() {
    if (free_ > 0) {
      --free_;
      co_return make_turn();
    }
    Waiter waiter{Signal(runtime_)};
    line_.push_back(&waiter);
    const Pending if_cancelled([&] {
      if (!waiter.turn) line_.remove(&waiter);
    });
    co_await waiter.served.wait();
    co_return std::move(*waiter.turn);
  }

 private:
  struct Waiter {
    Signal served;
    std::optional<Pending> turn{};
  };

  Pending make_turn() {
    return Pending([this] { pass_on(); });
  }

  void pass_on() {
    if (line_.empty()) {
      ++free_;
      return;
    }
    line_.front()->turn = make_turn();
    line_.front()->served.notify();
    line_.pop_front();
  }

  Runtime& runtime_;
  size_t free_;
  std::list<Waiter*> line_;
};

}  // namespace tailrace
