#include "consumer/run.hpp"

#include <algorithm>
#include <new>
#include <thread>
#include <utility>

#include "base/runtime/task_group.hpp"

namespace tailrace::consumer {
namespace {

/// A user who has chosen a grace wants all of it. The default one is too long to wait on output that is stuck.
Duration bounded_stop_patience(const Settings& settings) {
  return settings.shutdown_grace == Settings().shutdown_grace ? 3s : settings.shutdown_grace;
}

/// glibc gives freed memory back to the system once there is twice as much as the largest block that it has unmapped.
/// A worker frees its replies in bursts, and would fault their pages in again at every poll, which costs more than
/// decoding them. Freeing one large block raises that mark, as a large reply would, and changes no setting of the
/// process's own. See M_MMAP_THRESHOLD in mallopt(3).
void let_heap_keep_freed_replies() {
  constexpr size_t large_reply_bytes = size_t{4} << 20;
  void* volatile block = ::operator new(large_reply_bytes, std::nothrow);
  ::operator delete(block);
}

}  // namespace

struct Run::Parts {
  Parts(const WorkerConfig& config, std::shared_ptr<detail::HandlerProvider> given)
      : provider(std::move(given)),
        loop({.compute_threads = std::clamp(std::thread::hardware_concurrency(), 1U, 4U),
              .handler_threads = static_cast<size_t>(config.settings.handler_threads),
              .ca_bundle = config.source_access.ca_bundle,
              .start_threads_at_once = true}),
        stop_requested(loop),
        context{loop, config, [this](const Error& error) { worker.fail(std::make_exception_ptr(error)); },
                [this] { worker.request_stop(); }},
        handlers(provider->open(context)),
        worker(loop, config, [this](Progress& progress) { return handlers->make_handler(progress); }) {}

  std::shared_ptr<detail::HandlerProvider> provider;
  EventLoop loop;
  Signal stop_requested;
  RunContext context;
  std::unique_ptr<RunHandlers> handlers;
  Worker worker;
};

Run::Run(WorkerConfig config, std::shared_ptr<detail::HandlerProvider> provider, Stop stop)
    : config_(std::move(config)),
      stop_limit_(config_.settings.shutdown_grace + provider->stop_margin()),
      stop_patience_(stop == Stop::bounded ? bounded_stop_patience(config_.settings) : stop_limit_) {
  let_heap_keep_freed_replies();
  provider->adjust(config_);
  parts_ = std::make_unique<Parts>(config_, std::move(provider));
  mailbox_ = parts_->loop.mailbox();
}

Run::~Run() = default;

// What is posted runs only while the loop turns, and the loop is one of the parts. So they still exist then.
void Run::tell_worker(std::function<void(Worker&)> request) {
  mailbox_->post([this, call = std::move(request)] { call(parts_->worker); });
}

void Run::request_stop() {
  if (!stop_.request_stop()) return;
  tell_worker([this](Worker& worker) {
    worker.request_stop();
    parts_->handlers->request_stop(stop_patience());
    parts_->stop_requested.notify();
  });
}

EventLoop& Run::loop() { return parts_->loop; }

Task<> Run::until_stop_requested() {
  co_await parts_->stop_requested.until([this] { return stop_.stop_requested(); });
}

Task<> Run::consume() {
  if (!stop_.stop_requested()) co_await race(loop(), parts_->handlers->check(), until_stop_requested());
  if (stop_.stop_requested()) co_return;
  const Result<> result = co_await attempt(parts_->worker.run());
  co_await parts_->handlers->finish();
  if (!result) throw Error(result.error());
}

void Run::close() { parts_.reset(); }

}  // namespace tailrace::consumer
