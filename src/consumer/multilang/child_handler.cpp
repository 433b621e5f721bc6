#include "consumer/multilang/child_handler.hpp"

#include <fmt/format.h>

namespace tailrace::multilang {
namespace {

/// A child that was well for this long is no part of a crash loop, even if it had nothing to checkpoint.
constexpr Duration healthy_run = 10min;

Task<std::string_view> refuse_checkpoint() { co_return checkpoint_error::wrong_moment; }

}  // namespace

ChildHandler::ChildHandler(Supervisor& supervisor, consumer::Progress& progress)
    : supervisor_(supervisor),
      runtime_(supervisor.runtime()),
      progress_(progress),
      checkpointed_(progress.shard().checkpoint),
      delivered_(checkpointed_),
      started_at_(runtime_.now()),
      idle_(runtime_),
      watchers_(runtime_) {}

ChildHandler::~ChildHandler() {
  using enum Supervisor::Farewell;
  watchers_.cancel();
  const bool failed = progress_.starting_over().has_value();
  if (!failed) supervisor_.forget(shard_id());
  if (!child_) return;
  const auto if_idle = finished_ ? at_end_of_input : after_lease_lost;
  const auto if_alive = action_.empty() ? if_idle : by_signal;
  supervisor_.dismiss(std::move(child_), shard_id(), failed ? at_end_of_input : if_alive);
}

Task<> ChildHandler::initialize() {
  child_ = supervisor_.start();
  if (!child_) co_return progress_.start_over({});
  supervisor_.log().info("started process {} for {} at {}", child_->process_id(), shard_id(),
                         checkpointed_.sequence_number());
  watchers_.spawn(notice_death());
  watchers_.spawn(limit_work_after_loss());
  co_await perform(action::initialize, child_->send(initialize_line(progress_.shard())), delivered_);
}

Task<> ChildHandler::process(Batch batch) {
  return perform(action::process_records, send_records(batch), batch.empty() ? delivered_ : batch.back().position());
}

Task<> ChildHandler::shard_ended() {
  co_await perform(action::shard_ended, child_->send(bare_line(action::shard_ended)), delivered_);
  if (finished_) co_return;
  // Finishing on its behalf could skip work that the processor has buffered and failed to write.
  const std::string what = "answered shardEnded without the final checkpoint, which must name no sequence number";
  fail(what);
  throw Error(Errc::handler_failed, what);
}

Task<> ChildHandler::shutdown_requested() {
  return perform(action::shutdown_requested, child_->send(bare_line(action::shutdown_requested)), delivered_);
}

Task<> ChildHandler::send_records(Batch batch) {
  RecordsLine line(batch.records(), batch.behind_latest());
  for (std::string piece = line.next_piece(); !piece.empty(); piece = line.next_piece()) {
    co_await child_->send(std::move(piece));
    co_await runtime_.sleep({});  // A child that reads quickly must not keep the leases from their turn.
  }
}

Task<> ChildHandler::perform(std::string_view action, Task<> send, Position delivered) {
  action_ = action;
  action_began_at_ = runtime_.now();
  CancelHandle complaint;
  if (const std::optional<Duration> limit = supervisor_.options().slow_after) {
    complaint = runtime_.call_at(runtime_.now() + *limit, [this, limit] {
      supervisor_.log().warning("the processor of {} has spent {:g} s on {}", shard_id(), to_seconds(*limit), action_);
    });
  }

  // A request that was made before this action's line was complete is answered now, but must not cover its records.
  const Position before = std::exchange(delivered_, std::move(delivered));
  const Child::CheckpointHandler on_request = [&](CheckpointRequest request, bool early) {
    if (action == action::initialize) return refuse_checkpoint();
    if (early) return checkpoint(std::move(request), before, false);
    return checkpoint(std::move(request), delivered_, action == action::shard_ended);
  };
  Result<> result = co_await attempt(std::move(send));
  if (result) result = co_await attempt(child_->await_status(action, on_request));
  if (!result) fail(fmt::format("{} during {}", result.error().cause(), action));
  action_ = {};
  idle_.notify();
  if (!result && !finished_) throw Error(result.error());
}

Task<> ChildHandler::store(CheckpointRequest request, Position reach, bool may_finish) {
  Position target = reach;
  if (request.sequence_number) {
    if (request.sub_sequence_number.value_or(0) < 0)
      throw Error(Errc::invalid_argument, "its sub-sequence number is not 0 or more");
    target = Position(*request.sequence_number, request.sub_sequence_number.value_or(0));
  }
  if (may_finish && (target == reach || target == Position::shard_end())) {
    co_await progress_.finish();
    finished_ = true;
    checkpointed_ = Position::shard_end();
    co_return;
  }
  if (target < checkpointed_) throw Error(Errc::invalid_argument, "it is before the last checkpoint");
  if (target > reach) throw Error(Errc::invalid_argument, "it is past the records that were delivered");
  co_await progress_.checkpoint(target, progress_.newest_batch());
  checkpointed_ = std::move(target);
}

Task<std::string_view> ChildHandler::checkpoint(CheckpointRequest request, Position reach, bool may_finish) {
  const Result<> result = co_await attempt(store(std::move(request), std::move(reach), may_finish));
  if (result) co_return "";
  supervisor_.log().warning("refused a checkpoint of {}: {:.200}", shard_id(), result.error().cause());
  if (result.error().code() == Errc::invalid_argument) co_return checkpoint_error::wrong_position;
  co_return result.error().code() == Errc::lease_lost ? checkpoint_error::lease_lost : checkpoint_error::table_failed;
}

Task<> ChildHandler::notice_death() {
  const std::string what = co_await child_->until_gone();
  co_await idle_.until([this] { return action_.empty(); });
  fail(what);
}

Task<> ChildHandler::limit_work_after_loss() {
  co_await progress_.until_lease_lost();
  co_await runtime_.sleep(supervisor_.grace());
  if (!action_.empty()) fail(fmt::format("was still in {} long after its lease had gone", action_));
}

void ChildHandler::fail(const std::string& what) {
  child_->kill();
  if (finished_ || progress_.starting_over()) return;
  const Instant well_until = action_.empty() ? runtime_.now() : action_began_at_;
  const bool made_progress = checkpointed_ != progress_.shard().checkpoint || well_until - started_at_ >= healthy_run;
  progress_.start_over(supervisor_.note_failure(shard_id(), what, made_progress));
}

}  // namespace tailrace::multilang
