#include "consumer/progress.hpp"

#include <fmt/format.h>

namespace tailrace::consumer {
namespace {

/// Leaves the rest of the lease ample room in its item of 400 KB.
constexpr size_t max_prepared_state_bytes = size_t{256} << 10;

}  // namespace

Progress::Progress(Runtime& runtime, coordination::Tenure& tenure, CheckpointMode mode, std::string stream)
    : runtime_(runtime),
      tenure_(tenure),
      mode_(mode),
      link_(std::make_shared<detail::ProgressLink>(
          runtime.mailbox(),
          ShardInfo{std::move(stream), tenure.lease().shard_id(), tenure.lease().checkpoint, tenure.lease().prepared,
                    tenure.lease().stream_id()},
          this)),
      finished_(tenure.lease().checkpoint),
      requests_(runtime) {}

std::shared_ptr<detail::Delivery> Progress::begin(std::span<const Record> records, std::shared_ptr<const void> storage,
                                                  std::chrono::milliseconds behind_latest) {
  const Position& delivered = outstanding_.empty() ? finished_ : outstanding_.rbegin()->second.end;
  const Position end = records.empty() ? delivered : records.back().position();
  outstanding_[next_id_] = {end};
  return std::make_shared<detail::Delivery>(link_, next_id_++, std::move(storage), records, behind_latest, end);
}

void Progress::acknowledge(uint64_t batch) {
  const auto found = outstanding_.find(batch);
  if (found == outstanding_.end()) return;
  found->second.acknowledged = true;
  while (!outstanding_.empty() && outstanding_.begin()->second.acknowledged) {
    finished_ = std::move(outstanding_.extract(outstanding_.begin()).mapped().end);
  }
  if (mode_ == CheckpointMode::automatic) tenure_.advance(finished_);
  tenure_.changed().notify();
}

void Progress::reject(uint64_t batch) {
  if (outstanding_.contains(batch) && (!any_rejected() || batch < *rejected_)) rejected_ = batch;
  tenure_.changed().notify();
}

Position Progress::reach(uint64_t batch) const {
  return !outstanding_.empty() && outstanding_.begin()->first == batch ? outstanding_.begin()->second.end : finished_;
}

void Progress::check_reach(const Position& position, uint64_t batch) const {
  if (position <= reach(batch)) return;
  throw Error(Errc::invalid_argument,
              fmt::format("a checkpoint of {} at {}/{} would pass records that are not finished", shard().shard_id,
                          position.sequence_number(), position.sub_sequence_number()),
              "name a record that was delivered, and acknowledge the batches before it");
}

Task<> Progress::checkpoint(std::optional<Position> position, uint64_t batch) {
  if (position) check_reach(*position, batch);
  const Position target = position.value_or(reach(batch));
  // One sentinel must not replace another: LATEST sorts after TRIM_HORIZON, and would skip the shard's records.
  co_await tenure_.checkpoint(target.is_sentinel() ? tenure_.lease().checkpoint : target);
}

Task<> Progress::prepare(PreparedCheckpoint prepared, uint64_t batch) {
  check_reach(prepared.position, batch);
  if (prepared.state.size() > max_prepared_state_bytes)
    throw Error(Errc::limit_exceeded, "a prepared checkpoint's state is over 256 KiB");
  co_await tenure_.prepare(std::move(prepared));
}

void Progress::check_end_is_asked_for() const {
  const bool covered = all_acknowledged() && (finished_.is_sentinel() || finished_ <= tenure_.lease().checkpoint);
  if (mode_ == CheckpointMode::automatic || covered || any_rejected()) return;
  throw Error(Errc::invalid_argument, "checkpoints are explicit, and none covers the shard's last record",
              "finish what is buffered and checkpoint, in Processor::shard_ended");
}

Task<> Progress::finish() {
  if (!children_ || !all_acknowledged())
    throw Error(Errc::invalid_argument, fmt::format("{} has records that are not finished", shard().shard_id));
  if (!tenure_.lease().finished()) co_await tenure_.finish(*children_);
}

void Progress::start_over(Duration pause) {
  starting_over_ = pause;
  tenure_.changed().notify();
}

Task<> Progress::until_lease_lost() {
  co_await tenure_.changed().until([this] { return tenure_.state() == coordination::Tenure::State::lost; });
}

}  // namespace tailrace::consumer
