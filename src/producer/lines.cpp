#include <deque>
#include <thread>

#include <fmt/format.h>
#include <poll.h>

#include "base/require.hpp"
#include "producer/line_records.hpp"

namespace tailrace {
namespace {

using Clock = std::chrono::steady_clock;

/// No wait lasts longer without a look at the outcomes, and for an interruption.
constexpr std::chrono::milliseconds longest_wait{50};
constexpr std::chrono::milliseconds input_pause{10};
constexpr std::chrono::seconds time_to_finish{5};
constexpr std::chrono::milliseconds progress_interval{200};
/// How much of a delay `records_per_second` may make up for.
constexpr std::chrono::milliseconds most_catching_up{100};
/// Reading runs only this far ahead of a line that has waited for a second. Lines that are stored beyond the first one
/// that is not are repeated when the user goes on from there.
constexpr size_t lines_ahead_of_a_slow_one = 10'000;

bool has_input(int descriptor, std::chrono::milliseconds timeout) {
  pollfd input{.fd = descriptor, .events = POLLIN};
  return ::poll(&input, 1, static_cast<int>(timeout.count())) > 0;
}

class LineSender {
 public:
  LineSender(Producer& producer, const LineInput& input) : producer_(producer), input_(input) {}

  uint64_t send_all() {
    try {
      while (const std::optional<source::RecordLine> record = records_.next()) send(*record);
      has_read_all_ = true;
      end_linger();
      while (!unconfirmed_.empty()) wait_for_oldest();
      return stored_;
    } catch (const Error& error) {
      const bool is_bad_input = error.code() == Errc::invalid_argument || error.code() == Errc::limit_exceeded;
      const std::optional<Error> failure = first_failure();
      finish(is_bad_input && !failure);
      if (has_read_all_ && unconfirmed_.empty()) return stored_;
      throw unfinished(failure_.value_or(failure.value_or(error)));
    }
  }

 private:
  struct SentLine {
    uint64_t number;
    Clock::time_point sent_at;
    Delivery delivery;
  };

  void send(const source::RecordLine& record) {
    wait_for_turn();
    collect_outcomes_now_and_then();
    while (unconfirmed_.size() >= lines_ahead_of_a_slow_one && Clock::now() - unconfirmed_.front().sent_at > 1s)
      wait_for_oldest();
    std::optional<Delivery> delivery;
    while (!(delivery = try_send(record))) wait_for_oldest();
    unconfirmed_.emplace_back(records_.line_number(), Clock::now(), std::move(*delivery));
  }

  std::optional<Delivery> try_send(const source::RecordLine& record) {
    try {
      return producer_.try_send(record.data, record.partition_key);
    } catch (const Error& error) {
      throw Error(error.code(),
                  fmt::format("line {} of {} cannot be sent: {}", records_.line_number(), input_.name, error.cause()),
                  error.remedy(), error.service_code());
    }
  }

  void wait_for_turn() {
    if (!input_.records_per_second) return;
    next_turn_ = std::max(next_turn_, Clock::now() - most_catching_up);
    for (; Clock::now() < next_turn_; look_around())
      std::this_thread::sleep_until(std::min(next_turn_, Clock::now() + longest_wait));
    next_turn_ += std::chrono::duration_cast<Duration>(1s / *input_.records_per_second);
  }

  // `read` would not wait on a descriptor that is non-blocking, and nothing could interrupt it on one that is not.
  void await_input() {
    if (!has_input(input_.descriptor, input_pause)) end_linger();
    while (!has_input(input_.descriptor, longest_wait)) look_around();
    look_around();
  }

  void end_linger() {
    producer_.when_flushed([] {});
  }

  void wait_for_oldest() {
    if (unconfirmed_.empty()) {
      std::this_thread::sleep_for(input_pause);  // Other users of the producer have filled its budget.
    } else {
      unconfirmed_.front().delivery.wait_for(longest_wait);
    }
    look_around();
  }

  void collect_outcomes_now_and_then() {
    if (++sent_ % 256 == 0) look_around();
  }

  bool is_interrupted() const { return input_.is_interrupted && input_.is_interrupted(); }

  /// Throws if a record has failed, or the user has interrupted.
  void look_around() {
    collect_outcomes();
    if (failure_) throw Error(*failure_);
    if (is_interrupted()) throw Error(Errc::unavailable, "interrupted before the end of " + input_.name);
    if (Clock::now() < next_progress_) return;
    next_progress_ = Clock::now() + progress_interval;
    if (const std::optional<Error> failure = first_failure()) throw Error(*failure);
    if (input_.on_progress) input_.on_progress(stored_);
  }

  /// Even if earlier lines have no outcome yet.
  std::optional<Error> first_failure() const {
    if (producer_.snapshot().stats.records_failed == 0) return std::nullopt;
    for (const SentLine& line : unconfirmed_) {
      if (line.delivery.ready() && line.delivery.error()) return line.delivery.error();
    }
    return std::nullopt;
  }

  /// Up to the first line that has none, or has failed.
  void collect_outcomes() {
    for (; !failure_ && !unconfirmed_.empty() && unconfirmed_.front().delivery.ready(); ++stored_) {
      failure_ = unconfirmed_.front().delivery.error();
      if (failure_) return;
      unconfirmed_.pop_front();
    }
  }

  /// Gives every line that was sent its outcome. What precedes a bad line is waited for however long it takes, so that
  /// the user can go on from exactly there.
  void finish(bool is_patient) {
    end_linger();
    Clock::time_point deadline = Clock::time_point::max();
    for (collect_outcomes(); !unconfirmed_.empty() && !failure_ && Clock::now() < deadline; collect_outcomes()) {
      if (!is_patient || is_interrupted()) deadline = std::min(deadline, Clock::now() + time_to_finish);
      unconfirmed_.front().delivery.wait_for(longest_wait);
    }
    if (unconfirmed_.empty()) return;
    try {
      producer_.close(0ms);
    } catch (const Error&) {
      // The first failure, or else the interruption, is the cause. The records that closing has failed only follow from
      // it.
      const std::optional<Error> cause = failure_;
      collect_outcomes();
      failure_ = cause;
    }
  }

  UnfinishedInput unfinished(const Error& error) const {
    const uint64_t next_line =
        unconfirmed_.empty() ? std::max(records_.line_number(), input_.first_line) : unconfirmed_.front().number;
    const auto may_be_stored = std::ranges::count_if(unconfirmed_, [](const SentLine& line) {
      const std::optional<Error> failure = line.delivery.error();
      return !failure || failure->code() == Errc::unavailable;
    });
    std::string remedy = error.remedy().empty() ? "" : error.remedy() + "; ";
    if (stored_ == 0) {
      remedy += may_be_stored == 0 ? "nothing was sent" : fmt::format("up to {} of the lines were sent", may_be_stored);
    } else {
      remedy += fmt::format(fmt::runtime(stored_ == 1 ? "the {} record before line {} was sent"
                                                      : "the {} records before line {} were sent"),
                            stored_, next_line);
      if (may_be_stored > 0) remedy += fmt::format(", and up to {} from there on", may_be_stored);
    }
    return {Error(error.code(), error.cause(), remedy, error.service_code()), next_line};
  }

  Producer& producer_;
  const LineInput& input_;
  producer::LineRecords records_{input_, [this] { await_input(); }};
  /// From the first line that is not known to be stored.
  std::deque<SentLine> unconfirmed_;
  /// Of the first of those.
  std::optional<Error> failure_;
  uint64_t sent_ = 0;
  uint64_t stored_ = 0;
  bool has_read_all_ = false;
  Clock::time_point next_turn_ = Clock::now();
  Clock::time_point next_progress_ = Clock::now() + progress_interval;
};

}  // namespace

uint64_t send_lines(Producer& producer, const LineInput& input) {
  require_valid(input.records_per_second.value_or(1) >= 0.001, "the rate must be at least 0.001 records a second");
  return LineSender(producer, input).send_all();
}

}  // namespace tailrace
