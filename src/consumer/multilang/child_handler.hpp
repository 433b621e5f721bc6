#pragma once

#include "consumer/delivery/shard_handler.hpp"
#include "consumer/multilang/supervisor.hpp"

namespace tailrace::multilang {

/// Hands one shard to one child. If the child fails, the shard starts over at its checkpoint with a new handler.
class ChildHandler final : public consumer::ShardHandler {
 public:
  ChildHandler(Supervisor& supervisor, consumer::Progress& progress);
  /// A child that has not finished its shard is told `leaseLost`, which in KCL also follows `shutdownRequested`.
  ~ChildHandler() override;

  Task<> initialize() override;
  Task<> process(Batch batch) override;
  Task<> shard_ended() override;
  Task<> shutdown_requested() override;

 private:
  const std::string& shard_id() const { return progress_.shard().shard_id; }

  /// `send` writes the action's line, after which the child has been given everything up to `delivered`.
  Task<> perform(std::string_view action, Task<> send, Position delivered);
  Task<> send_records(Batch batch);
  Task<std::string_view> checkpoint(CheckpointRequest request, Position reach, bool may_finish);
  Task<> store(CheckpointRequest request, Position reach, bool may_finish);

  Task<> notice_death();
  Task<> limit_work_after_loss();
  void fail(const std::string& what);

  Supervisor& supervisor_;
  Runtime& runtime_;
  consumer::Progress& progress_;
  std::unique_ptr<Child> child_;

  Position checkpointed_;
  Position delivered_;
  bool finished_ = false;
  /// The action that is open, if any.
  std::string_view action_;
  Instant started_at_;
  Instant action_began_at_;
  Signal idle_;
  TaskGroup watchers_;
};

}  // namespace tailrace::multilang
