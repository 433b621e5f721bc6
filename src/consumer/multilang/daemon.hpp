#pragma once

#include "consumer/multilang/supervisor.hpp"
#include "consumer/worker.hpp"

namespace tailrace::multilang {

/// A worker whose handlers are child processes. `Reaper::prepare_process` must have been called.
class Daemon {
 public:
  Daemon(EventLoop& loop, const ChildOptions& child, const consumer::WorkerConfig& config);

  /// As the worker's, but ends only once the children have.
  Task<> run();
  void request_stop() { worker_.request_stop(); }

 private:
  Settings settings_;
  Supervisor supervisor_;
  consumer::Worker worker_;
};

}  // namespace tailrace::multilang
