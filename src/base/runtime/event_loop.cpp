#include "base/runtime/event_loop.hpp"

#include <array>
#include <atomic>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <sstream>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "base/environment.hpp"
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

CancelHandle counted_as_open(CancelHandle call, Silence& silence, Instant now) {
  silence.note_call(now);
  return CancelHandle([owner = std::move(call), &silence] { silence.note_end(); });
}

}  // namespace

struct EventLoop::State {
  explicit State(const EventLoopOptions& options)
      : pool_sizes{options.compute_threads, options.handler_threads, options.blocking_io_threads},
        http(io, options.ca_bundle) {}

  ThreadPool& threads(Pool pool) {
    const auto index = static_cast<size_t>(pool);
    std::optional<ThreadPool>& started = pools.at(index);
    using enum ThreadPool::AtEnd;
    return started ? *started : started.emplace(pool_sizes.at(index), pool == Pool::blocking_io ? abandon : wait);
  }

  std::map<std::string, Silence> silences;
  Silence blocking_io_silence;
  std::array<size_t, 3> pool_sizes;
  // Declared before the loop so as to be joined after it: a handler may be blocked on something that the loop holds.
  std::array<std::optional<ThreadPool>, 3> pools;
  asio::io_context io{1};
  HttpClient http;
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

CancelHandle EventLoop::call_at(Instant time, Callback callback) {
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
  return CancelHandle([owner = std::move(call)] {});
}

const Silence& EventLoop::silence_of(const std::string& service) { return state_->silences[service]; }

const Silence& EventLoop::silence_of_blocking_io() const { return state_->blocking_io_silence; }

CancelHandle EventLoop::start_request(HttpRequest request, HttpCallback callback) {
  Silence& silence = state_->silences[request.signing ? request.signing->service : ""];
  auto note_and_pass_on = [this, &silence, pass_on = std::move(callback)](HttpResponse response) mutable {
    if (response.outcome == HttpResponse::Outcome::answered && response.status < 500) {
      silence.note_answer(now());
    } else {
      silence.note_failure();
    }
    pass_on(std::move(response));
  };
  return counted_as_open(state_->http.start(std::move(request), std::move(note_and_pass_on)), silence, now());
}

CancelHandle EventLoop::start_work(Pool pool, Callback work, Callback done) {
  CancelHandle started = state_->threads(pool).start(mailbox(), std::move(work), std::move(done));
  if (pool != Pool::blocking_io) return started;
  return counted_as_open(std::move(started), state_->blocking_io_silence, now());
}

}  // namespace tailrace
