#include "consumer/multilang/daemon.hpp"

#include "consumer/multilang/child_handler.hpp"

namespace tailrace::multilang {

Daemon::Daemon(EventLoop& loop, const ChildOptions& child, const consumer::WorkerConfig& config)
    : settings_(config.settings),
      supervisor_(loop, child, settings_, [this](Error error) { worker_.fail(std::make_exception_ptr(error)); }),
      worker_(loop, config,
              [this](consumer::Progress& progress) { return std::make_unique<ChildHandler>(supervisor_, progress); }) {}

Task<> Daemon::run() {
  const Result<> result = co_await attempt(worker_.run());
  co_await supervisor_.finish();
  if (!result) throw Error(result.error());
}

}  // namespace tailrace::multilang
