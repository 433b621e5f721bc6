#pragma once

#include <coroutine>
#include <exception>
#include <expected>
#include <optional>
#include <type_traits>
#include <utility>

#include "tailrace/error.hpp"

namespace tailrace {

namespace detail {

template <class T>
struct TaskValue {
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }
  std::optional<T> value;
};

template <>
struct TaskValue<void> {
  void return_void() {}
  void take() {}
};

}  // namespace detail

/// A coroutine on the control thread. It starts when awaited, and destroying it cancels it: its locals are destroyed
/// where it is suspended, and the timer or request that it waits for is withdrawn.
///
/// Parameters taken by reference must outlive the task, which they do in `co_await f(x)`.
template <class T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::TaskValue<T> {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() noexcept { failure = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr failure;
  };

  Task() = default;
  Task(Task&& other) noexcept : frame_(std::exchange(other.frame_, {})) {}
  Task& operator=(Task other) noexcept {
    std::swap(frame_, other.frame_);
    return *this;
  }
  ~Task() {
    if (frame_) frame_.destroy();
  }

  /// Runs the task up to its first suspension, with nobody awaiting it.
  void start() { frame_.resume(); }

  // The task is started here, and the caller is suspended only if the task is. Handing over in `await_suspend` would
  // need tail calls, which a debug build lacks: a loop over tasks that end at once would overflow the stack.
  bool await_ready() {
    start();
    return frame_.done();
  }
  void await_suspend(std::coroutine_handle<> caller) noexcept { frame_.promise().caller = caller; }
  T await_resume() {
    if (frame_.promise().failure) std::rethrow_exception(frame_.promise().failure);
    return frame_.promise().take();
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> frame) : frame_(frame) {}

  std::coroutine_handle<promise_type> frame_;
};

template <class T = void>
using Result = std::expected<T, Error>;

/// Turns a thrown Error into a value, because a catch block cannot `co_await`.
template <class T>
Task<Result<T>> attempt(Task<T> task) {
  try {
    if constexpr (std::is_void_v<T>) {
      co_await task;
      co_return Result<>{};
    } else {
      co_return co_await task;
    }
  } catch (const Error& error) {
    co_return std::unexpected(error);
  }
}

}  // namespace tailrace
