#include "base/runtime/loop_thread.hpp"

#include <utility>

#include "base/resources.hpp"

namespace tailrace {

Task<> BlockedCaller::run(Callback work) {
  std::exception_ptr failure;
  co_await suspend_until([&](std::coroutine_handle<> task) {
    const std::scoped_lock lock(mutex_);
    work_ = [&] {
      try {
        work();
      } catch (...) {
        failure = std::current_exception();
      }
    };
    awaiting_work_ = task;
    woken_.notify_one();
    return CancelHandle();
  });
  if (failure) std::rethrow_exception(failure);
}

LoopThread::~LoopThread() {
  std::unique_lock lock(mutex_);
  caller_left_.wait(lock, [this] { return callers_.empty(); });
  lock.unlock();
  if (!thread_.joinable()) return;
  mailbox_->post([this] {
    is_stopping_ = true;
    stop_requested_.notify();
  });
  thread_.join();
}

void LoopThread::run(const StartTask& start) {
  BlockedCaller caller(mutex_);
  std::unique_lock lock(mutex_);
  if (std::this_thread::get_id() == thread_.get_id()) {
    throw Error(Errc::invalid_argument, "a callback has called the object that called it",
                "make that call from a thread of your own");
  }
  if (!thread_.joinable()) thread_ = start_thread([this] { turn_loop(); });
  if (!had_headroom_) {
    // Its stack may have taken the memory that libcurl and OpenSSL need, and they can crash when they cannot allocate.
    if (const std::optional<Error> shortage = find_shortage()) throw Error(*shortage);
    had_headroom_ = true;
  }
  const ScopeGuard leave([&] {
    callers_.erase(&caller);
    caller_left_.notify_all();
  });
  callers_.insert(&caller);

  mailbox_->post([this, &start, &caller] { calls_.spawn(serve(start, caller)); });
  while (true) {
    caller.woken_.wait(lock, [&] { return caller.is_done_ || caller.work_ || loop_failure_; });
    if (caller.failure_) std::rethrow_exception(caller.failure_);
    if (caller.is_done_) return;
    if (loop_failure_) std::rethrow_exception(loop_failure_);
    Callback work = std::exchange(caller.work_, nullptr);
    lock.unlock();
    work();
    lock.lock();
    mailbox_->post(caller.awaiting_work_);
  }
}

// `start`, `caller` and whatever the task refers to are on the caller's stack. So the task is destroyed before the
// caller is told, and the caller is told under the lock, without which it cannot return.
Task<> LoopThread::serve(const StartTask& start, BlockedCaller& caller) {
  std::exception_ptr failure;
  try {
    co_await start(caller);
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  caller.failure_ = std::exchange(failure, nullptr);
  caller.is_done_ = true;
  caller.woken_.notify_one();
}

void LoopThread::turn_loop() {
  try {
    loop_.run(stop_requested_.until([this] { return is_stopping_; }));
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    loop_failure_ = std::current_exception();
    for (BlockedCaller* caller : callers_) caller->woken_.notify_one();
  }
}

}  // namespace tailrace
