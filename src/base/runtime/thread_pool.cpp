#include "base/runtime/thread_pool.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/resources.hpp"

namespace tailrace {
namespace {

/// Most work ends within this time, and its threads can then be joined after all.
constexpr Duration wait_before_abandoning = 100ms;

constinit std::atomic<int> abandoned_pools = 0;

}  // namespace

struct ThreadPool::Queue {
  void serve() {
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [this] { return ended || !waiting.empty(); });
      if (ended) break;
      Callback work = std::move(waiting.front());
      waiting.pop_front();
      ++running;
      lock.unlock();
      std::exchange(work, nullptr)();
      lock.lock();
      --running;
    }
    changed.notify_all();
  }

  bool is_idle_within(Duration time) {
    std::unique_lock lock(mutex);
    return changed.wait_for(lock, time, [this] { return running == 0; });
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Callback> waiting;
  size_t running = 0;
  bool ended = false;
  /// Counts an abandoned pool until its last thread has let go of this.
  ScopeGuard abandonment;
};

ThreadPool::ThreadPool(size_t threads, AtEnd at_end) : at_end_(at_end), queue_(std::make_shared<Queue>()) {
  threads_.reserve(threads);
  try {
    while (threads_.size() < threads) threads_.push_back(start_thread([queue = queue_] { queue->serve(); }));
  } catch (...) {
    end();
    throw;
  }
}

ThreadPool::~ThreadPool() { end(); }

void ThreadPool::end() {
  std::unique_lock lock(queue_->mutex);
  queue_->ended = true;
  // Work that has not begun is destroyed only after the threads have ended or been abandoned, because what it owns may
  // be shared with work that is running.
  const std::deque<Callback> dropped = std::exchange(queue_->waiting, {});
  lock.unlock();
  queue_->changed.notify_all();
  if (at_end_ == AtEnd::wait || queue_->is_idle_within(wait_before_abandoning)) return threads_.clear();

  ++abandoned_pools;
  queue_->abandonment = ScopeGuard([] { --abandoned_pools; });
  for (std::jthread& thread : threads_) thread.detach();
}

CancelHandle ThreadPool::start(std::shared_ptr<Mailbox> mailbox, Callback work, Callback done) {
  auto completion = std::make_shared<Callback>(std::move(done));
  Callback run = [job = std::move(work), weak = std::weak_ptr(completion), box = std::move(mailbox)]() mutable {
    if (weak.expired()) return;
    std::exchange(job, nullptr)();
    box->post([weak] {
      if (const auto wanted = weak.lock()) (*wanted)();
    });
  };
  std::unique_lock lock(queue_->mutex);
  queue_->waiting.push_back(std::move(run));
  lock.unlock();
  queue_->changed.notify_one();
  return CancelHandle([owner = std::move(completion)] {});
}

bool has_abandoned_work() { return abandoned_pools > 0; }

}  // namespace tailrace
