#include "base/runtime/signal.hpp"

namespace tailrace {

void Signal::notify() {
  for (Waiter& waiter : waiters_) {
    if (!std::exchange(waiter.notified, true)) waiter.wake_up = runtime_.call_at(runtime_.now(), waiter.coroutine);
  }
}

Task<> Signal::wait(Instant deadline) {
  co_await suspend_until([&](std::coroutine_handle<> caller) {
    const auto waiter = waiters_.insert(waiters_.end(), {.coroutine = caller});
    if (deadline != Instant::max()) waiter->wake_up = runtime_.call_at(deadline, caller);
    return CancelHandle([this, waiter] { waiters_.erase(waiter); });
  });
}

}  // namespace tailrace
