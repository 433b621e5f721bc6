#include "base/runtime/event_loop.hpp"

#include <array>
#include <map>
#include <mutex>
#include <random>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/resources.hpp"
#include "base/runtime/http_client.hpp"
#include "base/runtime/task_group.hpp"
#include "base/runtime/thread_pool.hpp"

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

CancelHandle counted_as_open(CancelHandle call, UnansweredCalls& unanswered, Instant now) {
  unanswered.note_call(now);
  return CancelHandle([owner = std::move(call), &unanswered] { unanswered.note_end(); });
}

}  // namespace

struct EventLoop::State {
  explicit State(const EventLoopOptions& options)
      : pool_sizes{options.compute_threads, options.handler_threads, options.blocking_io_threads, 1},
        start_request(make_http_client(io, options.ca_bundle)) {}

  ThreadPool& threads(Pool pool) {
    const auto index = static_cast<size_t>(pool);
    std::optional<ThreadPool>& started = pools.at(index);
    if (started) return *started;
    const bool may_hang = pool == Pool::blocking_io || pool == Pool::name_lookup;
    return started.emplace(pool_sizes.at(index), may_hang ? ThreadPool::AtEnd::abandon : ThreadPool::AtEnd::wait);
  }

  std::map<std::string, UnansweredCalls> unanswered_by_service;
  UnansweredCalls unanswered_blocking_io;
  std::array<size_t, 4> pool_sizes;
  // Declared before the loop so as to be joined after it: a handler may be blocked on something that the loop holds.
  std::array<std::optional<ThreadPool>, 4> pools;
  asio::io_context io{1};
  HttpClient start_request;
  std::shared_ptr<LoopMailbox> mailbox = std::make_shared<LoopMailbox>(io);
  std::mt19937_64 generator = seeded_generator();
};

EventLoop::EventLoop(const EventLoopOptions& options) {
  try {
    state_ = std::make_unique<State>(options);
  } catch (const std::exception& failure) {
    if (const std::optional<Error> shortage = shortage_behind(failure)) throw Error(*shortage);
    throw;
  }
  if (options.start_threads_at_once) {
    for (const Pool pool : {Pool::compute, Pool::handlers, Pool::blocking_io}) state_->threads(pool);
  }
  if (const std::optional<Error> shortage = find_shortage()) throw Error(*shortage);
}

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

WallTime EventLoop::wall_time() const { return system_time(); }

uint64_t EventLoop::random() { return state_->generator(); }

std::optional<std::string> EventLoop::read_file(const std::string& path) {
  constexpr size_t max_bytes = size_t{16} << 20;
  auto text = read_text_file(path, max_bytes);
  return text ? std::optional(std::move(*text)) : std::nullopt;
}

std::optional<std::string> EventLoop::environment(const std::string& name) const { return environment_variable(name); }

std::shared_ptr<Mailbox> EventLoop::mailbox() { return state_->mailbox; }

asio::io_context& EventLoop::io_context() { return state_->io; }

CancelHandle EventLoop::call_at(Instant time, Callback callback) {
  struct Call {
    Callback callback;
    std::optional<asio::steady_timer> timer;
  };
  // Asio cannot withdraw a handler that it has queued. So the handle owns the callback, and the handler has only
  // a weak pointer to it.
  auto call = std::make_shared<Call>(std::move(callback));
  auto fire = [weak = std::weak_ptr(call)](auto&&...) {
    if (const auto wanted = weak.lock()) wanted->callback();
  };
  if (time <= now()) {
    asio::post(state_->io, std::move(fire));
  } else {
    call->timer.emplace(state_->io, time).async_wait(std::move(fire));
  }
  return CancelHandle([owner = std::move(call)] {});
}

const UnansweredCalls& EventLoop::unanswered_calls_to(const std::string& service) {
  return state_->unanswered_by_service[service];
}

const UnansweredCalls& EventLoop::unanswered_blocking_io() const { return state_->unanswered_blocking_io; }

CancelHandle EventLoop::start_request(HttpRequest request, HttpCallback callback) {
  UnansweredCalls& unanswered = state_->unanswered_by_service[request.signing ? request.signing->service : ""];
  auto note_and_pass_on = [this, &unanswered, pass_on = std::move(callback)](HttpResponse response) mutable {
    if (response.outcome == HttpResponse::Outcome::answered && response.status < 500) {
      unanswered.note_answer(now());
    } else {
      unanswered.note_failure();
    }
    pass_on(std::move(response));
  };
  return counted_as_open(state_->start_request(std::move(request), std::move(note_and_pass_on)), unanswered, now());
}

CancelHandle EventLoop::start_work(Pool pool, Callback work, Callback done) {
  CancelHandle started = state_->threads(pool).start(mailbox(), std::move(work), std::move(done));
  if (pool != Pool::blocking_io) return started;
  return counted_as_open(std::move(started), state_->unanswered_blocking_io, now());
}

}  // namespace tailrace
