// What the writer tells of itself: its part of the snapshot, and the log's warnings.
#include "aws/request_counts.hpp"
#include "producer/hot_spots.hpp"
#include "producer/writer.hpp"

namespace tailrace::producer {
namespace {

constexpr Duration log_interval = 1min;
/// Shorter runs of failures are everyday life.
constexpr Duration failures_worth_logging = 3s;

}  // namespace

void Writer::note_activity() {
  if (!std::exchange(is_active_, true)) became_active_.notify();
}

Task<> Writer::report_every_second() {
  for (;;) {
    co_await became_active_.until([this] { return is_active_; });
    co_await runtime_.sleep(1s);
    const ProducerSnapshot snapshot = publish();
    const bool is_recovering = std::ranges::any_of(snapshot.shards, [](const auto& shard) { return shard.share < 1; });
    is_active_ = snapshot.records_waiting > 0 || is_recovering;
    log_troubles(snapshot);
  }
}

ProducerSnapshot Writer::publish() {
  ProducerSnapshot snapshot{.aggregating = layout_.aggregates(), .calls_in_flight = calls_in_flight_};
  describe_queues(queues_, runtime_.now(), snapshot);
  aws::add_request_counts(snapshot.requests, aws::kinesis.name, stream_.client().usage());
  outbox_.publish(std::move(snapshot));
  return outbox_.snapshot();
}

void Writer::log_troubles(const ProducerSnapshot& snapshot) {
  const Instant now = runtime_.now();
  // A program that looks at its failures, or flushes, gets a second to do so first.
  const std::optional<Error> unseen = outbox_.peek_at_failures();
  const bool is_new = !std::exchange(had_unseen_failures_, unseen.has_value());
  if (unseen && is_new) is_active_ = true;
  if (unseen && !is_new && now >= next_failure_log_) {
    next_failure_log_ = now + log_interval;
    log_.error("{}", unseen->what());
  }

  if (now < next_trouble_log_ || snapshot.records_waiting == 0) return;
  std::string trouble;
  if (!failures_.is_running() || last_failure_->code() == Errc::throttled) {
    trouble = describe_hot_spots(snapshot);
  } else if (failures_.length() >= failures_worth_logging) {
    trouble = fmt::format("{} records for stream '{}' wait, and are tried again: {}", snapshot.records_waiting,
                          snapshot.stream, last_failure_->what());
  }
  if (trouble.empty()) return;
  next_trouble_log_ = now + log_interval;
  log_.warning("{}", trouble);
}

}  // namespace tailrace::producer
