// The runtime is the only door to the outside: clocks, randomness, HTTP, sockets and threads. Everything above it is
// written as coroutines (`Task`) on one control thread, so the same code runs for real and in the simulator.
//
// Two hazards follow. Other tasks run during each `co_await`, so what was read before it may be stale after it. And a
// task is cancelled by destroying it at its current `co_await`, so clean-up belongs in a destructor or a ScopeGuard.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/runtime/http.hpp"
#include "base/runtime/socket.hpp"
#include "base/runtime/task.hpp"
#include "base/scope_guard.hpp"
#include "base/time.hpp"

namespace tailrace {

using Callback = std::move_only_function<void()>;
using HttpCallback = std::move_only_function<void(HttpResponse)>;

/// Destroying it cancels a callback that has not run yet, and does nothing once it has.
using CancelHandle = ScopeGuard;

/// The way to the control thread from any other. It may outlive its runtime, and then drops what it is given.
class Mailbox {
 public:
  virtual ~Mailbox() = default;
  virtual void post(Callback callback) = 0;
};

/// Each kind of work has threads of its own, so that a stuck handler cannot hold up decoding or a credential refresh.
enum class Pool { compute, handlers, blocking_io, name_lookup };

/// Production code runs on EventLoop, and the simulator substitutes virtual time and fake services.
/// All of it is for the control thread, and no callback ever runs inside the call that registered it.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual Instant now() const = 0;
  virtual WallTime wall_time() const = 0;
  virtual uint64_t random() = 0;
  /// Reads a small local file, such as one in /proc.
  virtual std::optional<std::string> read_file(const std::string& path) = 0;
  virtual std::optional<std::string> environment(const std::string& name) const = 0;
  virtual std::shared_ptr<Mailbox> mailbox() = 0;

  virtual CancelHandle call_at(Instant time, Callback callback) = 0;
  virtual CancelHandle start_request(HttpRequest request, HttpCallback callback) = 0;
  /// Runs `work`, which must not throw, on the pool, and then `done` on the control thread. Cancelling it skips work
  /// that has not begun but cannot interrupt any that has, so `work` must own whatever it touches.
  virtual CancelHandle start_work(Pool pool, Callback work, Callback done) = 0;
  /// The result looks the host up anew for each connection, and spreads them over its addresses. It must not outlive
  /// the runtime. Throws `Errc::invalid_argument` if the certificates to trust cannot be read.
  virtual Connector connector(SocketAddress address) = 0;

  Task<> sleep(Duration duration);
  Task<HttpResponse> fetch(HttpRequest request);
  /// Runs `work` on the pool and returns or throws what it did. As for `start_work`, it must own what it touches.
  template <class Work>
  Task<std::invoke_result_t<Work&>> offload(Pool pool, Work work);

  /// Uniform in [low, high].
  Duration random_between(Duration low, Duration high);
  std::string random_uuid();
};

/// Awaits a callback: `start` is given the coroutine to resume, and returns the CancelHandle that will do so.
template <class Start>
auto suspend_until(Start start) {
  struct Awaiter : std::suspend_always {
    explicit Awaiter(Start starter) : begin(std::move(starter)) {}
    void await_suspend(std::coroutine_handle<> caller) { pending = begin(caller); }
    Start begin;
    CancelHandle pending;
  };
  return Awaiter(std::move(start));
}

template <class Work>
Task<std::invoke_result_t<Work&>> Runtime::offload(Pool pool, Work work) {
  using Value = std::invoke_result_t<Work&>;
  struct Outcome : detail::TaskValue<Value> {
    std::exception_ptr failure;
  };
  const auto outcome = std::make_shared<Outcome>();
  Callback run = [outcome, job = std::move(work)]() mutable {
    try {
      if constexpr (std::is_void_v<Value>) {
        job();
      } else {
        outcome->return_value(job());
      }
    } catch (...) {
      outcome->failure = std::current_exception();
    }
  };
  co_await suspend_until([&](std::coroutine_handle<> caller) { return start_work(pool, std::move(run), caller); });
  if (outcome->failure) std::rethrow_exception(std::exchange(outcome->failure, nullptr));
  co_return outcome->take();
}

}  // namespace tailrace
