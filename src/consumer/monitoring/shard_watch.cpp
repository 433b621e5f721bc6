#include "consumer/monitoring/shard_watch.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tailrace::consumer {
namespace {

using std::chrono::milliseconds;

/// How long after its turn a read is missed in CloudWatch. An idle subscription has an event every 5 s.
constexpr Duration longest_delay = 10s;
constexpr Duration longest_reminder_interval = 15min;
/// A reader that is too slow for the retention period has a gap before each read.
constexpr Duration gap_report_interval = 1min;

milliseconds as_lag(Duration lag) { return std::chrono::floor<milliseconds>(std::max(lag, Duration{})); }

}  // namespace

ShardWatch::ShardWatch(Shared& shared, fleet::Tenure& tenure)
    : shared_(shared),
      tenure_(tenure),
      stream_(shared.streams.at(tenure.lease().stream_id())),
      metrics_(shared.metrics, tenure.lease()),
      entry_(shared.watches.insert(shared.watches.end(), this)),
      fetched_to_(shared.runtime.now()),
      delivered_to_(fetched_to_),
      admitted_at_(fetched_to_),
      reader_must_stop_(shared.runtime) {
  follow_pauses();
}

ShardWatch::~ShardWatch() {
  tell_tenure();
  shared_.watches.erase(entry_);
}

GapFinder ShardWatch::make_gap_finder(const Position& position) {
  const fleet::Lease& lease = tenure_.lease();
  const fleet::Streams::Listed* listed = shared_.streams.find(lease.stream_id());
  const auto summary = listed != nullptr ? listed->summary : std::nullopt;
  Retention& retention = shared_.retentions.try_emplace(lease.stream_id(), stream_, shared_.log, summary).first->second;

  std::optional<WallTime> read_to = std::max(lease.read_to, clock_.time_of(lease.checkpoint));
  // With TRIM_HORIZON, that time is the application's first launch, which may be long before the shard's.
  if (position.is_sentinel() && position != Position::trim_horizon()) read_to = std::max(read_to, lease.start_at);
  return {retention, position, read_to};
}

void ShardWatch::await_read() {
  if (!awaited_since_) awaited_since_ = shared_.runtime.now();
}

void ShardWatch::note_lack_of_memory() {
  awaited_since_ = shared_.runtime.now();
  if (!short_of_memory_since_) short_of_memory_since_ = awaited_since_;
}

Task<> ShardWatch::wait_for_memory() {
  note_lack_of_memory();
  return shared_.runtime.sleep(memory_poll_interval);
}

void ShardWatch::note_read(const Fetched& fetched) {
  stop_awaiting_read();
  restart_wanted_ = false;
  fetched_to_ = shared_.runtime.now() - milliseconds(fetched.reply.millis_behind_latest);
}

Task<> ShardWatch::until_reader_must_stop() {
  restart_wanted_ = false;
  co_await reader_must_stop_.until([this] { return paused_ || restart_wanted_; });
}

Task<> ShardWatch::admit(const Fetched& fetched, GapFinder& gaps) {
  const std::optional<GapFinder::Gap> gap = co_await gaps.inspect(fetched);
  const Instant now = shared_.runtime.now();
  if (gap && gap->counts) {
    ++shared_.counters.aged_out_gaps;
    const std::string cause = fmt::format("records of {} have aged out unread: {}", key(), gap->description);
    if (shared_.settings.stop_on_aged_out_records) {
      throw Error(Errc::records_lost, cause, "to go on from the oldest record, run with onAgedOutRecords=report");
    }
    if (now >= report_gap_at_) {
      shared_.log.error("{}; raise the stream's retention period, or read faster", cause);
      report_gap_at_ = now + gap_report_interval;
    }
  } else if (gap) {
    shared_.log.warning("unless {} was quiet, some of its records have aged out unread: {}", key(), gap->description);
  }
  report_odd_aggregates(fetched.reply);
  clock_.note_read(fetched.reply.records, gaps.reached());

  // What Kinesis said is out of date if the read has waited behind a stall or a pause.
  const Duration lag =
      milliseconds(fetched.reply.millis_behind_latest) + as_lag(service_time() - fetched.read_at - longest_delay);
  metrics_.note_lag(lag);
  admitted_at_ = now;
  delivered_to_ = now - lag;
}

void ShardWatch::report_odd_aggregates(const kinesis::RecordsReply& reply) {
  shared_.counters.aggregates_misrouted += reply.misrouted.count;
  shared_.counters.aggregates_malformed += reply.malformed.count;
  if (reply.misrouted.count > 0 && !std::exchange(told_of_misrouted_, true)) {
    shared_.log.warning("{} holds aggregates with keys of other shards, the first at {}: {}", key(),
                        reply.misrouted.first_sequence_number,
                        shared_.settings.drop_misrouted_aggregates
                            ? "they are dropped, as onMisroutedAggregate asks"
                            : "they are delivered here, but Java KCL would drop them");
  }
  if (reply.malformed.count > 0 && !std::exchange(told_of_malformed_, true)) {
    shared_.log.warning(
        "{} holds aggregates that are empty or malformed, the first at {}: a malformed one is delivered whole, as one "
        "record; check the producer",
        key(), reply.malformed.first_sequence_number);
  }
}

void ShardWatch::begin_call(std::string_view what) { in_progress_ = Call{what, shared_.runtime.now()}; }

void ShardWatch::end_call(bool succeeded) {
  const Call call = *std::exchange(in_progress_, std::nullopt);
  metrics_.note_call(call.what, shared_.runtime.now() - call.since);
  if (!succeeded && !failing_) failing_ = call;
  // A handler that starts over after each failure is no better for having been initialized again.
  if (succeeded && failing_ && (failing_->what == call.what || call.what != "initialize")) failing_.reset();
}

void ShardWatch::count_delivered(size_t records, size_t bytes) {
  tenure_.count_delivered(bytes);
  records_delivered_ += records;
  bytes_delivered_ += bytes;
  shared_.counters.records_delivered += records;
  shared_.counters.bytes_delivered += bytes;
}

void ShardWatch::follow_pauses() {
  const Pauses& pauses = shared_.pauses;
  const fleet::Lease& lease = tenure_.lease();
  const bool paused = pauses.everything || pauses.shards.contains({stream_.name(), lease.shard_id()}) ||
                      pauses.shards.contains({lease.stream_id(), lease.shard_id()});
  if (std::exchange(paused_, paused) == paused) return;
  shared_.log.info("{} {}", paused ? "paused" : "resumed", key());
  tell_tenure();
  reader_must_stop_.notify();
  tenure_.changed().notify();
}

void ShardWatch::tell_tenure() { tenure_.note_reader(clock_.time_of(tenure_.lease().checkpoint), paused_); }

Duration ShardWatch::reader_patience() const {
  const Settings& settings = shared_.settings;
  return settings.reader_stall + (settings.retrieval_mode == RetrievalMode::polling ? settings.idle_time : Duration{});
}

ShardWatch::State ShardWatch::state() const {
  const Instant now = shared_.runtime.now();
  if (unfinished_call() && now - unfinished_call()->since >= shared_.settings.handler_stall) return State::stuck;
  if (tenure_.state() != fleet::Tenure::State::held) return State::leaving;
  if (paused_) return State::paused;
  if (now - awaited_since_.value_or(now) >= reader_patience()) return State::silent;
  if (now - short_of_memory_since_.value_or(now) >= reader_patience()) return State::short_of_memory;
  return State::reading;
}

void ShardWatch::report_stall(State stall) {
  const Instant now = shared_.runtime.now();
  if (std::exchange(reported_, stall) != stall) {
    if (stall == State::stuck) ++shared_.counters.handler_stalls;
    reminder_interval_ = 30s;
  } else if (now < remind_at_) {
    return;
  }
  reminder_interval_ = std::min(2 * reminder_interval_, longest_reminder_interval);
  remind_at_ = now + reminder_interval_;

  if (stall == State::stuck) {
    shared_.log.error("the handler of {} is stuck: it has been {} {} for {:.0f} s", key(),
                      failing_ ? "failing at" : "in", unfinished_call()->what,
                      to_seconds(now - unfinished_call()->since));
  } else if (stall == State::silent) {
    shared_.log.error("nothing has been read from {} for {:.0f} s, so its reader is restarted", key(),
                      to_seconds(now - *awaited_since_));
  } else {
    shared_.log.error(
        "{} has waited {:.0f} s for memory; let go of the batches that are kept, or raise memoryBudgetMiB", key(),
        to_seconds(now - *short_of_memory_since_));
  }
}

void ShardWatch::check() {
  const Instant now = shared_.runtime.now();
  tell_tenure();
  // Java falls silent here, which a dashboard shows as no lag at all.
  if (now - admitted_at_ > shared_.settings.idle_time + longest_delay) metrics_.note_lag(now - delivered_to_);

  const State current = state();
  if (current == State::stuck || current == State::silent || current == State::short_of_memory) {
    report_stall(current);
  } else if (std::exchange(reported_, std::nullopt) && current == State::reading) {
    shared_.log.info("{} is moving again", key());
  }
  if (current == State::silent && now >= restarted_at_ + reader_patience()) {
    ++shared_.counters.reader_restarts;
    restarted_at_ = now;
    restart_wanted_ = true;
    reader_must_stop_.notify();
  }
  if (current == State::stuck && shared_.settings.release_stuck_lease && !given_up_at_) {
    given_up_at_ = now;
    tenure_.give_up("its handler is stuck");
  }
}

ShardSnapshot ShardWatch::snapshot() {
  const fleet::Lease& lease = tenure_.lease();
  const milliseconds fetch_lag = as_lag(shared_.runtime.now() - fetched_to_);
  const std::optional<WallTime> checkpointed_to = clock_.time_of(lease.checkpoint);
  return {.stream = stream_.name(),
          .shard_id = lease.shard_id(),
          .stream_id = lease.stream_id(),
          .state = state(),
          .checkpoint = lease.checkpoint,
          .fetch_lag = fetch_lag,
          .checkpoint_lag = checkpointed_to ? std::max(fetch_lag, service_time() - *checkpointed_to) : fetch_lag,
          .records_delivered = records_delivered_,
          .bytes_delivered = bytes_delivered_};
}

}  // namespace tailrace::consumer
