#include "consumer/delivery/failure_tracker.hpp"

#include <algorithm>

namespace tailrace::consumer {
namespace {

/// For a record that is tried for ever.
constexpr int64_t attempts_before_narrowing = 3;

size_t count_leading(std::span<const Record> records, auto holds) {
  return static_cast<size_t>(std::ranges::find_if_not(records, holds, &Record::position) - records.begin());
}

}  // namespace

FailureTracker::FailureTracker(const Settings& settings, const std::optional<fleet::FailingRecord>& failing_record)
    : sets_aside_(settings.on_handler_failure == FailureAction::skip ||
                  settings.on_handler_failure == FailureAction::dead_letter),
      stops_run_(settings.on_handler_failure == FailureAction::stop && settings.max_handler_attempts != 0),
      most_attempts_(sets_aside_ || stops_run_ ? settings.max_handler_attempts : attempts_before_narrowing) {
  if (!failing_record || !failing_record->is_the_cause || stops_run_) return;
  suspects_ = {failing_record->position, failing_record->position};
  is_narrowing_ = true;
  // This worker's handler may be the mended one, so it gets all its attempts before the record is set aside.
  is_found_ = !sets_aside_;
}

FailureTracker::Step FailureTracker::next_step(std::span<const Record> records, const fleet::Orders& orders) const {
  if (!orders.skips.empty() || !set_aside_.empty()) {
    const auto is_skipped = [&](const Position& position) { return orders.skip(position); };
    if (const size_t count = count_leading(records, is_skipped)) return {Action::pass_skipped, count};
    if (set_aside_.contains(records.front().position())) return {Action::pass_set_aside, 1};
    // While records are tried one at a time, looking through all the rest for each would take too long.
    if (is_narrowing_ && sets_aside_ && suspects_->contains(records.front().position())) records = records.first(1);
    records = records.first(count_leading(
        records, [&](const Position& position) { return !is_skipped(position) && !set_aside_.contains(position); }));
  }
  if (!is_narrowing_) return {Action::deliver, records.size()};

  const Position first = records.front().position();
  if (first > suspects_->last) return {Action::deliver, records.size()};
  if (first < suspects_->first)
    return {Action::deliver, count_leading(records, [&](const Position& each) { return each < suspects_->first; })};
  const bool is_guilty = is_found_ && !needs_trial() && !is_cleared() && first == suspects_->first;
  if (sets_aside_) return {is_guilty ? Action::set_aside : Action::deliver, 1};
  return {Action::deliver,
          (count_leading(records, [&](const Position& each) { return each <= suspects_->last; }) + 1) / 2};
}

FailureTracker::Verdict FailureTracker::note_failure(std::span<const Record> batch, std::string failure) {
  last_failure_ = std::move(failure);
  const fleet::PositionRange failed{batch.front().position(), batch.back().position()};
  if (!suspects_ || failed.last < suspects_->first || failed.first > suspects_->last) {
    is_narrowing_ = is_found_ = false;
    attempts_ = 0;
  }
  if (is_narrowing_ && (batch.size() > 1 || failed.first != suspects_->first)) {
    is_found_ = false;
    attempts_ = 0;
  }
  suspects_ = {failed.first, is_narrowing_ && sets_aside_ ? suspects_->last : failed.last};
  if ((is_narrowing_ && batch.size() > 1) || ++attempts_ < most_attempts_) return Verdict::try_again;
  if (stops_run_) return Verdict::stop_run;

  is_narrowing_ = true;
  is_found_ = batch.size() == 1;
  if (!is_found_) attempts_ = 0;
  return Verdict::try_again;
}

void FailureTracker::note_late_failure(const Position& delivered, const Position& checkpoint) {
  if (late_.count == 0 || late_.checkpoint != checkpoint) late_ = {checkpoint, delivered};
  late_.delivered = std::min(late_.delivered, delivered);
  ++late_.count;
}

bool FailureTracker::note_passed(const Position& last) {
  if (!suspects_ || last < suspects_->first) return false;
  const bool is_over = last >= suspects_->last;
  if (is_over || is_narrowing_) attempts_ = 0;
  is_found_ = false;
  if (!is_over) return false;
  suspects_.reset();
  is_narrowing_ = false;
  return true;
}

void FailureTracker::note_set_aside(const Position& record, const Position& checkpoint) {
  set_aside_.erase(set_aside_.begin(), set_aside_.upper_bound(checkpoint));
  set_aside_.insert(record);
}

std::optional<fleet::FailingRecord> FailureTracker::failing_record(const Position& checkpoint) const {
  if (is_cleared()) return trial_;
  if (is_found_ && !sets_aside_) return fleet::FailingRecord{suspects_->first};
  if (late_.count < attempts_before_narrowing || late_.checkpoint != checkpoint) return std::nullopt;
  return fleet::FailingRecord{late_.delivered, false};
}

}  // namespace tailrace::consumer
