#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/runtime/runtime.hpp"
#include "base/time.hpp"

namespace asio {
class io_context;
}

namespace tailrace {

struct EventLoopOptions {
  /// A pool's threads all start when it is first given work.
  size_t compute_threads = 2;
  size_t handler_threads = 8;
  size_t blocking_io_threads = 2;
  /// The certificates that TLS trusts. Empty means the system's.
  std::string ca_bundle;
  /// Starts them with the loop instead, so that a lack of threads or memory shows before any work is taken on.
  bool start_threads_at_once = false;
};

/// Measures for how long a service, or a pool, has given no answer to the calls made to it. A stop that hangs uses this
/// to say what it is waiting for.
class UnansweredCalls {
 public:
  void note_call(Instant now) {
    if (!since()) since_ = now;
    ++open_calls_;
  }
  void note_answer(Instant now) {
    failing_ = false;
    answered_at_ = since_ = now;
  }
  void note_failure() { failing_ = true; }
  /// Once for each call, however it ended.
  void note_end() { --open_calls_; }

  /// When the wait for an answer began. Nothing unless a call is open, or the latest has failed.
  std::optional<Instant> since() const { return open_calls_ > 0 || failing_ ? std::optional(since_) : std::nullopt; }
  Instant answered_at() const { return answered_at_; }

 private:
  size_t open_calls_ = 0;
  bool failing_ = false;
  Instant since_{};
  Instant answered_at_{};
};

/// The real runtime, on Asio and libcurl. Whichever thread calls `run` is the control thread.
/// Destroying it waits for work that a pool has already begun, except on `Pool::blocking_io` and
/// `Pool::name_lookup`, where work can hang for minutes.
class EventLoop final : public Runtime {
 public:
  /// Throws if the process has too few descriptors, or too little memory, to make a request.
  explicit EventLoop(const EventLoopOptions& options = {});
  ~EventLoop() override;

  /// Turns the loop until the task ends, and returns or throws what it did.
  template <class T>
  T run(Task<T> task) {
    if constexpr (std::is_void_v<T>) {
      drive(std::move(task));
    } else {
      std::optional<T> result;
      drive(
          [](Task<T> inner, std::optional<T>& out) -> Task<> { out.emplace(co_await inner); }(std::move(task), result));
      return std::move(*result);
    }
  }

  Instant now() const override;
  WallTime wall_time() const override;
  uint64_t random() override;
  std::optional<std::string> read_file(const std::string& path) override;
  std::optional<std::string> environment(const std::string& name) const override;
  std::shared_ptr<Mailbox> mailbox() override;
  CancelHandle call_at(Instant time, Callback callback) override;
  CancelHandle start_request(HttpRequest request, HttpCallback callback) override;
  CancelHandle start_work(Pool pool, Callback work, Callback done) override;
  Connector connector(SocketAddress address) override;

  /// For sockets and pipes that share the loop.
  asio::io_context& io_context();

  /// `service` is the name that requests are signed for, such as `dynamodb`. A 5xx reply is no answer.
  const UnansweredCalls& unanswered_calls_to(const std::string& service);
  const UnansweredCalls& unanswered_blocking_io() const;

 private:
  struct State;

  void drive(Task<> task);

  std::unique_ptr<State> state_;
};

}  // namespace tailrace
