#include "consumer/monitoring/stall_detector.hpp"

#include <algorithm>

namespace tailrace::consumer {
namespace {

constexpr Duration first_reminder_interval = 1min;
constexpr Duration longest_reminder_interval = 15min;

}  // namespace

void StallDetector::begin_read() {
  if (!reading_since_) reading_since_ = context_.runtime.now();
}

void StallDetector::note_lack_of_memory() {
  reading_since_ = context_.runtime.now();
  if (!short_of_memory_since_) short_of_memory_since_ = reading_since_;
}

void StallDetector::end_call(bool succeeded, bool is_held_up) {
  const Call call = *std::exchange(in_progress_, std::nullopt);
  if (!succeeded && !failing_) failing_ = call;
  // A handler that starts over after each failure is no better for having been initialized again.
  if (succeeded && !is_held_up && failing_ && (failing_->name == call.name || call.name != "initialize"))
    failing_.reset();
}

bool StallDetector::is_handler_stuck() const {
  return unfinished_call() && context_.runtime.now() - unfinished_call()->since >= context_.settings.handler_stall;
}

StallDetector::State StallDetector::reader_state() const {
  const Instant now = context_.runtime.now();
  if (now - reading_since_.value_or(now) >= reader_patience_) return State::silent;
  return now - short_of_memory_since_.value_or(now) >= reader_patience_ ? State::short_of_memory : State::reading;
}

void StallDetector::report(State state, const std::string& lease_key) {
  const Logger& log = context_.log;
  if (state != State::stuck && state != State::silent && state != State::short_of_memory) {
    if (std::exchange(reported_, std::nullopt) && state == State::reading) log.info("{} is moving again", lease_key);
    return;
  }
  const Instant now = context_.runtime.now();
  const bool is_new = std::exchange(reported_, state) != state;
  if (!is_new && now < remind_at_) return;
  reminder_interval_ = is_new ? first_reminder_interval : std::min(2 * reminder_interval_, longest_reminder_interval);
  remind_at_ = now + reminder_interval_;

  if (state == State::stuck) {
    if (is_new) context_.counters.add(&ConsumerStats::handler_stalls);
    log.error("the handler of {} is stuck: it has been {} {} for {:.0f} s", lease_key, failing_ ? "failing at" : "in",
              unfinished_call()->name, to_seconds(now - unfinished_call()->since));
  } else if (state == State::silent) {
    log.error("nothing has been read from {} for {:.0f} s, so its reader is restarted", lease_key,
              to_seconds(now - *reading_since_));
  } else {
    log.error("{} has waited {:.0f} s for memory; let go of the batches that are kept, or raise memoryBudgetMiB",
              lease_key, to_seconds(now - *short_of_memory_since_));
  }
}

}  // namespace tailrace::consumer
