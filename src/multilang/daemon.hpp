#pragma once

#include "multilang/config.hpp"
#include "multilang/supervisor.hpp"

namespace tailrace::multilang {

/// Completes the file from the environment. `flags` outrank the file. Contacts nothing.
consumer::WorkerConfig worker_config(const Config& config, const AwsOptions& flags, const SystemProperties& system);

/// The effective settings as a properties file, with secrets hidden.
std::string describe(const Config& config, const consumer::WorkerConfig& worker);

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
