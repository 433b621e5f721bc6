#include "consumer/delivery/progress.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/failures.hpp"

namespace tailrace::consumer {
namespace {

/// Leaves the rest of the lease ample room in its item of 400 KB.
constexpr size_t max_prepared_state_bytes = size_t{256} << 10;

}  // namespace

Progress::Progress(Runtime& runtime, fleet::Tenure& tenure, CheckpointMode mode, std::string stream,
                   std::shared_ptr<StreamOutcomes> outcomes, TaskGroup::FailureHandler on_broken_invariant)
    : runtime_(runtime),
      tenure_(tenure),
      mode_(mode),
      link_(std::make_shared<detail::ProgressLink>(
          detail::ProgressLink{.mailbox = runtime.mailbox(),
                               .shard = {std::move(stream), tenure.lease().shard_id(), tenure.lease().checkpoint,
                                         tenure.lease().prepared, tenure.lease().stream_id()},
                               .hash_range = tenure.lease().range,
                               .held_until = tenure.held_until(),
                               .progress = this})),
      outcomes_(std::move(outcomes)),
      on_broken_invariant_(std::move(on_broken_invariant)),
      finished_(tenure.lease().checkpoint),
      requests_(runtime) {}

Progress::~Progress() {
  link_->progress = nullptr;
  stop_holding();
}

std::shared_ptr<detail::Delivery> Progress::begin(std::span<const Record> records, std::shared_ptr<const void> storage,
                                                  std::chrono::milliseconds behind_latest) {
  const Position end = records.empty() ? delivered() : records.back().position();
  const auto report = std::make_shared<SharedBatchReport>();
  auto delivery = std::make_shared<detail::Delivery>(link_, next_id_++, std::move(storage), records, behind_latest, end,
                                                     balance(), report);
  // A retry can repeat finished records: a deferred batch may have been acknowledged before its handler threw.
  const auto first = std::ranges::find_if(records, [this](const Record& each) { return each.position() > finished_; });
  outstanding_[delivery->id] = {first == records.end() ? std::nullopt : std::optional(first->position()), end,
                                records.size(), report};
  ++unanswered_batches_;
  unanswered_records_ += records.size();
  return delivery;
}

void Progress::count_as_answered(const Outstanding& batch) {
  --unanswered_batches_;
  unanswered_records_ -= batch.records;
}

void Progress::withdraw(uint64_t batch) {
  const auto entry = outstanding_.extract(batch);
  if (entry && entry.mapped().state == Outstanding::State::unanswered) count_as_answered(entry.mapped());
}

void Progress::rewind() {
  outstanding_.clear();
  unanswered_batches_ = unanswered_records_ = 0;
  stop_holding();
}

void Progress::acknowledge(uint64_t batch) {
  const auto found = outstanding_.find(batch);
  if (found == outstanding_.end() || found->second.state != Outstanding::State::unanswered) return;
  Outstanding& answered = found->second;
  count_as_answered(answered);
  answered.state = Outstanding::State::acknowledged;

  const BatchReport report = answered.report->read();
  outcomes_->balance.note(answered.records - report.set_aside, report.set_aside);
  if (report.set_aside > 0) outcomes_->example = report.failure;
  if (!report.set_up_doubts.empty()) outcomes_->set_up_doubts = report.set_up_doubts;
  const bool is_in_doubt = set_up_doubt().has_value();
  if (!outcomes_->balance.in_doubt() && !is_in_doubt) {
    while (!outcomes_->holding.empty()) outcomes_->holding.back()->release_held();
  } else if (report.set_aside > 0 || is_in_doubt) {
    hold_back(answered);
  }
  pass_acknowledged();
}

void Progress::hold_back(Outstanding& batch) {
  batch.state = Outstanding::State::held_back;
  if (!holds_back()) outcomes_->holding.push_back(this);
}

void Progress::acknowledge_as_passed_over(uint64_t batch) {
  outstanding_.at(batch).is_passed_over = true;
  acknowledge(batch);
}

void Progress::pass_over(const Position& end, Passing passing) {
  if (end <= delivered()) return;
  Outstanding& passed = outstanding_[next_id_++] = {
      .first = end, .end = end, .state = Outstanding::State::acknowledged, .is_passed_over = true};
  if (passing == Passing::as_set_aside && outcomes_->balance.in_doubt()) hold_back(passed);
  pass_acknowledged();
}

std::optional<Error> Progress::set_up_doubt() const {
  for (const SetUpDoubt& each : outcomes_->set_up_doubts) {
    if (std::optional<Error> reason = each()) return reason;
  }
  return std::nullopt;
}

void Progress::release_held() {
  if (!holds_back()) return;
  stop_holding();
  for (auto& [id, batch] : outstanding_) {
    if (batch.state == Outstanding::State::held_back) batch.state = Outstanding::State::acknowledged;
  }
  pass_acknowledged();
}

// Every checkpoint passes through here on its way to the tenure. It is worked out from the ends of finished batches,
// and this checks it against the beginning of the oldest unfinished one. `batch` is the handler's own, which it may
// pass. A throw would be taken for the handler's failure and be retried, so a broken invariant goes to the worker
// directly.
Result<> Progress::check_passes_only_finished(const Position& checkpoint, uint64_t batch) const try {
  const auto oldest = std::ranges::find_if(outstanding_, [&](const auto& entry) {
    return entry.first != batch && entry.second.state != Outstanding::State::acknowledged && entry.second.first;
  });
  check_invariant(oldest == outstanding_.end() || checkpoint < *oldest->second.first,
                  "a checkpoint never passes unfinished work");
  return {};
} catch (const Error& error) {
  on_broken_invariant_(std::current_exception());
  return std::unexpected(error);
}

void Progress::pass_acknowledged() {
  auto unfinished = outstanding_.begin();
  while (unfinished != outstanding_.end() && unfinished->second.state == Outstanding::State::acknowledged) ++unfinished;
  const Position reached = unfinished == outstanding_.begin() ? finished_ : std::prev(unfinished)->second.end;
  if (!check_passes_only_finished(reached, every_batch)) return;
  for (const auto& [id, batch] : std::ranges::subrange(outstanding_.begin(), unfinished)) {
    const bool continues = passed_over_ && passed_over_->second == finished_;
    if (batch.is_passed_over) passed_over_ = {continues ? passed_over_->first : finished_, batch.end};
    finished_ = batch.end;
  }
  outstanding_.erase(outstanding_.begin(), unfinished);
  if (mode_ == CheckpointMode::automatic) tenure_.advance(finished_);
  if (passed_over_ && tenure_.lease().checkpoint >= passed_over_->first) tenure_.advance(passed_over_->second);
  tenure_.changed().notify();
}

void Progress::reject(uint64_t batch) {
  if (outstanding_.contains(batch) && (!any_rejected() || batch < *rejected_)) rejected_ = batch;
  tenure_.changed().notify();
}

Position Progress::reach(uint64_t batch) const {
  return !outstanding_.empty() && outstanding_.begin()->first == batch ? outstanding_.begin()->second.end : finished_;
}

void Progress::check_reach(const Position& position, uint64_t batch) {
  // A handler that checkpoints a later batch has shown that it works. Refusing would fail that batch too, and the next.
  if (batch != every_batch && position > reach(batch)) release_held();
  if (position <= reach(batch)) return;
  throw Error(Errc::invalid_argument,
              fmt::format("a checkpoint of {} at {}/{} would pass records that are not finished", shard().shard_id,
                          position.sequence_number(), position.sub_sequence_number()),
              "name a record that was delivered, and acknowledge the batches before it");
}

Task<> Progress::checkpoint(std::optional<Position> position, uint64_t batch) {
  if (position) check_reach(*position, batch);
  Position target = position.value_or(reach(batch));
  if (passed_over_ && target == passed_over_->first) target = passed_over_->second;
  if (const Result<> checked = check_passes_only_finished(target, batch); !checked) throw Error(checked.error());
  // One sentinel must not replace another: LATEST sorts after TRIM_HORIZON, and would skip the shard's records.
  co_await tenure_.checkpoint(target.is_sentinel() ? tenure_.lease().checkpoint : target);
}

Task<> Progress::checkpoint_every_batch() {
  const Position wanted = delivered();
  const Position reached = finished_;
  co_await checkpoint();
  if (reached >= wanted) co_return;
  throw Error(Errc::invalid_argument,
              fmt::format("the checkpoint of {} stops before a batch that is not finished", shard().shard_id),
              holds_back() ? "its records will be read again" : "acknowledge every deferred batch first");
}

Task<> Progress::prepare(PreparedCheckpoint prepared, uint64_t batch) {
  check_reach(prepared.position, batch);
  if (prepared.state.size() > max_prepared_state_bytes)
    throw Error(Errc::limit_exceeded, "a prepared checkpoint's state is over 256 KiB");
  co_await tenure_.prepare(std::move(prepared));
}

bool Progress::owes_last_checkpoint() const {
  const bool covered = all_acknowledged() && (finished_.is_sentinel() || finished_ <= tenure_.lease().checkpoint);
  return mode_ != CheckpointMode::automatic && !covered && !any_rejected();
}

void Progress::check_end_is_asked_for() const {
  if (!owes_last_checkpoint()) return;
  throw Error(Errc::invalid_argument, "checkpoints are explicit, and none covers the shard's last record",
              "finish what is buffered and checkpoint, in Processor::shard_ended");
}

Task<> Progress::finish() {
  if (!children_ || !all_acknowledged())
    throw Error(Errc::invalid_argument, fmt::format("{} has records that are not finished", shard().shard_id));
  if (!tenure_.lease().finished()) co_await tenure_.finish(*children_);
}

void Progress::start_over(std::string why) {
  starting_over_ = std::move(why);
  tenure_.changed().notify();
}

Task<> Progress::until_leaving() {
  co_await tenure_.changed().until([this] { return tenure_.state() != fleet::Tenure::State::held; });
}

Task<> Progress::until_lease_lost() {
  co_await tenure_.changed().until([this] { return tenure_.state() == fleet::Tenure::State::lost; });
}

}  // namespace tailrace::consumer
