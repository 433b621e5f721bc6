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
  Task<> shutdown_requested() override { return perform_bare(action::shutdown_requested); }

 private:
  const std::string& shard_id() const { return progress_.shard().shard_id; }

  /// `send` writes the action's line, after which the child has been given everything up to `delivered`.
  Task<> perform(std::string_view action, Task<> send, Position delivered);
  Task<> perform_bare(std::string_view action) { return perform(action, child_->send(bare_line(action)), delivered_); }
  Task<> send_records(Batch batch);
  /// `limit` is the furthest that the request may go, and where it goes if it names no position.
  Task<std::string_view> answer_checkpoint(CheckpointRequest request, Position limit, bool may_finish_shard);
  Task<> store_checkpoint(CheckpointRequest request, Position limit, bool may_finish_shard);

  Task<> fail_if_child_dies();
  Task<> fail_if_busy_after_lease_lost();
  /// Kills the child, and has the shard start over unless it is finished. `what` says what the child did.
  void fail(const std::string& what);

  Supervisor& supervisor_;
  Runtime& runtime_;
  consumer::Progress& progress_;
  std::unique_ptr<Child> child_;

  Position checkpointed_;
  Position delivered_;
  bool finished_ = false;
  /// The action that the child has not answered yet, if any.
  std::string_view action_;
  Instant started_at_;
  Instant action_began_at_;
  Signal idle_;
  TaskGroup watchers_;
};

}  // namespace tailrace::multilang
