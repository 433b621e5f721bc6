// Every sink works on a thread of its own, whoever calls it. So it can serve several consumers, or none, and its
// writes do not share a thread with the renewal of leases.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "base/runtime/loop_thread.hpp"
#include "consumer/delivery/handler_provider.hpp"
#include "tables/sinks/shard_writer.hpp"
#include "tables/sinks/submissions.hpp"

namespace tailrace::detail {

class SinkThread final : public HandlerProvider, public std::enable_shared_from_this<SinkThread> {
 public:
  /// What one handler has on the sink's thread. Destroying it cancels its jobs and withdraws its batches.
  struct Session {
    sinks::ShardWriter writer;
    TaskGroup jobs;
  };

  SinkThread(const std::string& ca_bundle, const std::function<std::unique_ptr<sinks::Pipeline>(EventLoop&)>& make)
      : loop_({.compute_threads = 2, .handler_threads = 0, .ca_bundle = ca_bundle, .start_threads_at_once = true}),
        pipeline_(make(loop_)),
        submissions_(loop_, *pipeline_) {
    thread_.call([]() -> Task<> { co_return; });  // The first call starts the thread.
  }

  void adjust(consumer::WorkerConfig& config) const override { consumer::drop_unused_handler_threads(config); }
  std::unique_ptr<consumer::RunHandlers> open(const consumer::RunContext& context) override;

  /// The session keeps this alive. It is destroyed on the sink's thread, after all that was posted before its release.
  std::shared_ptr<Session> open_session() {
    const auto release = [self = shared_from_this()](Session* session) {
      self->post([last = std::unique_ptr<Session>(session)] {});
    };
    return {new Session{sinks::ShardWriter(*pipeline_), TaskGroup(loop_)}, release};
  }

  void post(Callback callback) { loop_.mailbox()->post(std::move(callback)); }
  /// Runs the job on the sink's thread, and blocks until it has ended. Returns or throws what its task did.
  auto call(auto job) { return thread_.call(std::move(job)); }

  /// For the sink's thread only.
  sinks::Pipeline& pipeline() { return *pipeline_; }
  sinks::Submissions& submissions() { return submissions_; }

 private:
  EventLoop loop_;
  std::unique_ptr<sinks::Pipeline> pipeline_;
  sinks::Submissions submissions_;
  LoopThread thread_{loop_};
};

}  // namespace tailrace::detail
