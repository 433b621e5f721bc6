// KCL's MultiLangDaemon: a consumer whose handlers are child processes, which speak JSON lines on stdin and stdout.
//
// daemon.cpp is the public API, and config.hpp reads the Java daemon's properties file. During a run there is one
// Supervisor. It makes a ChildHandler for each shard, which drives one Child. All of them are on the control thread.
#pragma once

#include <memory>
#include <string>

#include "base/logger.hpp"
#include "consumer/delivery/handler_provider.hpp"
#include "consumer/multilang/child.hpp"

namespace tailrace::multilang {

/// Keeps what outlasts a shard's handler: the children that are shutting down.
class Supervisor final : public consumer::RunHandlers {
 public:
  /// How a child's shutdown begins.
  enum class Shutdown {
    send_lease_lost,
    /// It has finished its shard, or has been killed.
    close_stdin,
    /// It is in the middle of an action.
    terminate_now,
  };

  Supervisor(const consumer::RunContext& run, ChildOptions options) : run_(run), options_(std::move(options)) {}
  ~Supervisor() override { run_ended_.request_stop(); }

  /// Defined with the ChildHandler that it makes.
  std::unique_ptr<consumer::ShardHandler> make_handler(consumer::Progress& progress) override;
  /// Waits a few seconds at most for the children that are shutting down, and kills those that are left.
  Task<> finish() override;

  Runtime& runtime() const { return run_.loop; }
  const Logger& log() const { return run_.log; }
  const ChildOptions& options() const { return options_; }
  Duration grace() const { return run_.config.settings.shutdown_grace; }

  /// If it cannot be started, fails the run and returns null.
  std::unique_ptr<Child> start_child();

  /// Works in the background, so that the shard's lease need not wait for the child to exit.
  void shut_down(std::unique_ptr<Child> child, std::string shard_id, Shutdown how) {
    shutdowns_.spawn(run_shutdown(std::move(child), std::move(shard_id), how));
  }

 private:
  Task<> run_shutdown(std::unique_ptr<Child> child, std::string shard_id, Shutdown how);

  const consumer::RunContext& run_;
  ChildOptions options_;
  Reaper reaper_{run_.loop};
  std::stop_source run_ended_;

  TaskGroup shutdowns_{run_.loop};
};

}  // namespace tailrace::multilang
