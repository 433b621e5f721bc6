#pragma once

#include <functional>
#include <utility>

namespace tailrace {

/// Calls a function when it is destroyed or assigned over. In a coroutine that includes cancellation, which destroys
/// the frame and throws nothing.
class ScopeGuard {
 public:
  ScopeGuard() = default;
  explicit ScopeGuard(std::move_only_function<void()> on_exit) : on_exit_(std::move(on_exit)) {}
  ScopeGuard(ScopeGuard&& other) noexcept : on_exit_(std::exchange(other.on_exit_, nullptr)) {}
  ScopeGuard& operator=(ScopeGuard other) noexcept {
    std::swap(on_exit_, other.on_exit_);
    return *this;
  }
  ~ScopeGuard() {
    if (on_exit_) on_exit_();
  }

 private:
  std::move_only_function<void()> on_exit_;
};

}  // namespace tailrace
