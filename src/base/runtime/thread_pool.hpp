#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "base/runtime/runtime.hpp"

namespace tailrace {

/// A fixed number of threads that take work in turn. Asio's own pool cannot be left with work running, and hangs if
/// only some of its threads can start.
class ThreadPool {
 public:
  /// What the destructor does about work that has begun. Work that has not is dropped.
  enum class AtEnd {
    wait,
    /// For work that can block for minutes. It must own all that it touches, and be safe beside an `exit` that tears
    /// the libraries down.
    abandon,
  };

  /// Throws unless every thread starts.
  ThreadPool(size_t threads, AtEnd at_end);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Runs `work`, which must not throw, and then posts `done` to the mailbox. As `Runtime::start_work`.
  CancelHandle start(std::shared_ptr<Mailbox> mailbox, Callback work, Callback done);

 private:
  struct Queue;

  void end();

  AtEnd at_end_;
  std::shared_ptr<Queue> queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace tailrace
