#pragma once

#include "consumer/monitoring/checkpoint_clock.hpp"
#include "consumer/monitoring/shard_metrics.hpp"
#include "consumer/shared.hpp"

namespace tailrace::consumer {

/// Follows one shard for a whole tenure, through any number of readers and handlers. They only note what they do,
/// once a batch; `check` judges that from outside, since whatever has stalled cannot say so itself.
class ShardWatch {
 public:
  ShardWatch(Shared& shared, fleet::Tenure& tenure);
  ShardWatch(const ShardWatch&) = delete;
  ShardWatch& operator=(const ShardWatch&) = delete;
  ~ShardWatch();

  const ShardMetrics& metrics() const { return metrics_; }
  const std::string& key() const { return tenure_.lease().key; }

  /// For a new reader, which begins after `position`.
  GapFinder make_gap_finder(const Position& position);
  void await_read();
  /// The first only notes it, and the second waits a moment too.
  void note_lack_of_memory();
  Task<> wait_for_memory();
  void note_read(const Fetched& fetched);
  void stop_awaiting_read() { awaited_since_ = short_of_memory_since_ = std::nullopt; }
  /// Returns when the shard is paused, or its reader has been silent for too long.
  Task<> until_reader_must_stop();

  /// For each read, before its records are delivered. Throws `Errc::records_lost` if a gap is to stop the worker.
  Task<> admit(const Fetched& fetched, GapFinder& gaps);
  void begin_call(std::string_view what);
  void end_call(bool succeeded);
  /// The call that kept failing is not going to be made again for now.
  void forget_failures() { failing_.reset(); }
  void count_delivered(size_t records, size_t bytes);

  bool paused() const { return paused_; }
  /// Takes note of a change to `Shared::pauses`.
  void follow_pauses();

  /// To be called every second.
  void check();
  ShardSnapshot snapshot();
  /// When its lease was given up for the handler's sake, if it was.
  const std::optional<Instant>& given_up_at() const { return given_up_at_; }

 private:
  using State = ShardSnapshot::State;
  struct Call {
    std::string_view what;
    Instant since;
  };

  WallTime service_time() const { return stream_.client().service_time(); }
  Duration reader_patience() const;
  const std::optional<Call>& unfinished_call() const { return failing_ ? failing_ : in_progress_; }
  State state() const;
  void report_stall(State stall);
  void report_odd_aggregates(const kinesis::RecordsReply& reply);
  void tell_tenure();

  Shared& shared_;
  fleet::Tenure& tenure_;
  kinesis::Stream& stream_;
  ShardMetrics metrics_;
  std::list<ShardWatch*>::iterator entry_;
  bool paused_ = false;
  uint64_t records_delivered_ = 0;
  uint64_t bytes_delivered_ = 0;

  /// The moments in the shard's past that fetching and delivery have come to. Until a first read, the tenure's start.
  Instant fetched_to_;
  Instant delivered_to_;
  Instant admitted_at_;
  CheckpointClock clock_;

  /// Set while a read is wanted. Waiting for memory restarts the first.
  std::optional<Instant> awaited_since_;
  std::optional<Instant> short_of_memory_since_;
  Instant restarted_at_ = Instant::min();
  bool restart_wanted_ = false;
  Signal reader_must_stop_;

  std::optional<Call> in_progress_;
  std::optional<Call> failing_;
  std::optional<Instant> given_up_at_;

  /// The stall that has been logged, how long the log then keeps quiet about it, and until when.
  std::optional<State> reported_;
  Duration reminder_interval_{};
  Instant remind_at_{};
  Instant report_gap_at_ = Instant::min();
  bool told_of_misrouted_ = false;
  bool told_of_malformed_ = false;
};

}  // namespace tailrace::consumer
