#include "runtime/event_loop.hpp"

#include <array>
#include <atomic>
#include <fstream>
#include <mutex>
#include <random>
#include <sstream>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/thread_pool.hpp>

#include "runtime/http_client.hpp"
#include "runtime/task_group.hpp"
#include "support/environment.hpp"

namespace tailrace {
namespace {

class LoopMailbox final : public Mailbox {
 public:
  explicit LoopMailbox(asio::io_context& io) : io_(&io) {}

  void post(Callback callback) override {
    const std::scoped_lock lock(mutex_);
    if (io_ != nullptr) asio::post(*io_, std::move(callback));
  }
  void close() {
    const std::scoped_lock lock(mutex_);
    io_ = nullptr;
  }

 private:
  std::mutex mutex_;
  asio::io_context* io_;
};

std::mt19937_64 seeded_generator() {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device()};
  return std::mt19937_64(seed);
}

}  // namespace

struct EventLoop::State {
  explicit State(const EventLoopOptions& options)
      : pool_sizes{options.compute_threads, options.handler_threads, options.blocking_io_threads},
        http(io, options.ca_bundle) {}

  std::array<size_t, 3> pool_sizes;
  // Declared before the loop so as to be joined after it: a handler may be blocked on something that the loop holds.
  std::array<std::optional<asio::thread_pool>, 3> pools;
  asio::io_context io{1};
  HttpClient http;
  std::shared_ptr<LoopMailbox> mailbox = std::make_shared<LoopMailbox>(io);
  std::mt19937_64 generator = seeded_generator();
};

EventLoop::EventLoop(const EventLoopOptions& options) : state_(std::make_unique<State>(options)) {}

EventLoop::~EventLoop() { state_->mailbox->close(); }

void EventLoop::drive(Task<> task) {
  const auto keep_running = asio::make_work_guard(state_->io);
  std::exception_ptr failure;
  TaskGroup group(*this, [&](std::exception_ptr thrown) { failure = std::move(thrown); });
  group.spawn(std::move(task));
  state_->io.restart();
  while (group.size() > 0) state_->io.run_one();
  if (failure) std::rethrow_exception(failure);
}

Instant EventLoop::now() const { return std::chrono::steady_clock::now(); }

WallTime EventLoop::wall_time() const {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

uint64_t EventLoop::random() { return state_->generator(); }

std::optional<std::string> EventLoop::read_file(const std::string& path) {
  const std::ifstream file(path);
  if (!file) return std::nullopt;
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

std::optional<std::string> EventLoop::environment(const std::string& name) const { return environment_variable(name); }

std::shared_ptr<Mailbox> EventLoop::mailbox() { return state_->mailbox; }

asio::io_context& EventLoop::io_context() { return state_->io; }

Pending EventLoop::call_at(Instant time, Callback callback) {
  struct Call {
    Callback callback;
    std::optional<asio::steady_timer> timer;
  };
  auto call = std::make_shared<Call>(std::move(callback));
  auto fire = [weak = std::weak_ptr(call)](auto&&...) {
    if (const auto wanted = weak.lock()) wanted->callback();
  };
  if (time <= now()) {
    asio::post(state_->io, std::move(fire));
  } else {
    call->timer.emplace(state_->io, time).async_wait(std::move(fire));
  }
  return Pending([owner = std::move(call)] {});
}

Pending EventLoop::start_request(HttpRequest request, HttpCallback callback) {
  return state_->http.start(std::move(request), std::move(callback));
}

Pending EventLoop::start_work(Pool pool, Callback work, Callback done) {
  const auto index = static_cast<size_t>(pool);
  std::optional<asio::thread_pool>& threads = state_->pools.at(index);
  if (!threads) threads.emplace(state_->pool_sizes.at(index));

  auto completion = std::make_shared<Callback>(std::move(done));
  asio::post(*threads, [job = std::move(work), weak = std::weak_ptr(completion), box = mailbox()]() mutable {
    if (weak.expired()) return;
    std::exchange(job, nullptr)();
    box->post([weak] {
      if (const auto wanted = weak.lock()) (*wanted)();
    });
  });
  return Pending([owner = std::move(completion)] {});
}

}  // namespace tailrace
