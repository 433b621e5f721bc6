// Writing records to a Kinesis stream. Senders put records into the Outbox, from any thread. The Writer takes them from
// there into its Queues, which keep each key's order. It sends the calls that the CallPlanner makes of them, at the
// pace of each shard's Pacer, and gives every record's outcome back to the Outbox.
//
// All of that runs on any Runtime, the simulator's included. producer.cpp gives it a thread and the public API, and
// lines.cpp feeds that from a file or a pipe.
#pragma once

#include "base/runtime/task_group.hpp"
#include "producer/call_planner.hpp"
#include "producer/call_throttle.hpp"
#include "producer/outbox.hpp"
#include "producer/stream_layout.hpp"

namespace tailrace::producer {

class Writer {
 public:
  Writer(kinesis::Stream& stream, Outbox& outbox, const ProducerOptions& options);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { outbox_.attach(nullptr); }

  /// Creates the stream if the options say so, and looks it up.
  Task<> start();
  /// Ends only by throwing, for a fault of the process itself.
  Task<> run();

 private:
  /// The forms that one error takes for the records that it fails, which can be tens of thousands.
  struct SharedFailures {
    std::string source;
    std::shared_ptr<const Error> plain;
    /// For a record that may be stored all the same.
    std::shared_ptr<const Error> unknown;
    /// For one that waited behind the record that failed.
    std::shared_ptr<const Error> behind;
  };
  /// A call that has been answered, or has failed.
  struct Attempt {
    const PlannedCall& call;
    Instant sent_at;
    std::vector<Outcome> outcomes{};
    std::optional<SharedFailures> failures{};
  };

  void follow_layout();
  Instant paused_until() const;
  void dispatch_by(Instant time);
  /// Has the records that are ready sent as soon as their lanes allow.
  void schedule_ready();
  Task<> dispatch_when_due();
  void dispatch();
  bool may_start_call() const;
  bool is_in_sequence() const;

  Task<> send(PlannedCall call);
  /// Returns the entries whose outcome has to wait for a listing of the shards.
  std::vector<size_t> note_results(Attempt& attempt, const std::vector<kinesis::PutResult>& results);
  void note_stored(Attempt& attempt, const PlannedEntry& entry, const kinesis::PutResult& result);
  void note_call_failure(Attempt& attempt, const Error& error);
  void note_entry_failure(Attempt& attempt, const PlannedEntry& entry, const Error& error);
  void note_unknown_outcome(const Attempt& attempt, const PlannedEntry& entry);
  void put_back(const Attempt& attempt, const PlannedEntry& entry);
  bool is_worth_retrying(const Error& error) const;
  Error out_of_retries(const Error& last) const;
  /// Gives up on what waits in a lane, or in the whole stream, that has been failing for too long.
  void fail_if_hopeless(Attempt& attempt, const Error& last);
  void fail_all(Attempt& attempt, OldestFirst& ready, const Error& error);
  void fail_chain(Attempt& attempt, PendingPtr first, const Error& error);
  void finish(Attempt& attempt);

  void note_activity();

  Task<> report_every_second();
  ProducerSnapshot publish();
  void log_troubles(const ProducerSnapshot& snapshot);

  kinesis::Stream& stream_;
  Runtime& runtime_;
  Outbox& outbox_;
  const ProducerOptions options_;
  const Logger log_;
  StreamLayout layout_;
  Queues queues_;
  CallPlanner planner_{runtime_, queues_};

  Instant dispatch_due_ = Instant::max();
  Instant last_call_at_ = Instant::min();
  size_t calls_in_flight_ = 0;
  size_t bytes_in_flight_ = 0;
  CallThrottle throttle_{options_.max_calls_in_flight};
  FailureStreak failures_;
  std::optional<Error> last_failure_;
  bool has_stored_ = false;

  ProducerStats traffic_;
  /// Whether anything has happened, or is waiting to, since the last snapshot.
  bool is_active_ = false;
  bool had_unseen_failures_ = false;
  Instant next_failure_log_ = Instant::min();
  Instant next_trouble_log_ = Instant::min();

  Signal dispatch_moved_;
  Signal became_active_;
  TaskGroup tasks_;
};

}  // namespace tailrace::producer
