#pragma once

#include <deque>
#include <list>
#include <map>
#include <queue>
#include <unordered_map>

#include "base/runtime/backoff.hpp"
#include "base/runtime/task_group.hpp"
#include "tables/sinks/dead_letters.hpp"
#include "tables/sinks/destination.hpp"

namespace tailrace::sinks {

/// Sends writes as fast as their partitions and the table allow. Each partition key has a queue, and the queues take
/// turns.
///
/// A write counts against a rate from when it is sent until a second after its reply. Wherever in between the server
/// counts it, no second there holds more than the rate, however the network bunches the requests.
class WriteQueue {
 public:
  /// How long a partition, or the table, may fail without one success before the failure is passed on.
  static constexpr Duration retry_limit = 1min;

  WriteQueue(Runtime& runtime, Destination& destination, DeadLetters& dead_letters, Pacing pacing, Logger log);

  /// Waits while so many partitions are ready that reading further ahead would gain nothing.
  Task<> room();
  /// Takes some or all of the group's records, in order.
  void add(const std::shared_ptr<RecordGroup>& group, std::vector<std::pair<SourceRecord, Route>> records);
  /// Gives the group its outcome, unless it has one. What is already on its way is not recalled.
  void close(RecordGroup& group, const Result<>& outcome);
  Task<> until_closed(const RecordGroup& group);

  SinkStats stats() const;

 private:
  struct Partition;

  struct Write {
    Partition* partition = nullptr;
    SourceRecord source{};
    /// Earlier records for the same row, oldest first. They are written only if the table refuses those after them.
    std::vector<const Record*> superseded{};
    /// A hash of `Route::sequence`. A collision only makes two rows wait for each other.
    size_t sequence = 0;
    uint32_t units = 0;
    bool batchable = false;
  };
  using Request = std::vector<Write>;

  /// Limits the rate and the concurrency of one partition, or of the table.
  struct Limiter {
    bool has_room(uint32_t more, double rate) const { return units == 0 || static_cast<double>(units + more) <= rate; }
    void succeed(size_t widest) {
      max_in_flight = std::min(max_in_flight + 1, widest);
      failing_since = Instant::max();
    }

    /// Those that count against the rate now.
    uint64_t units = 0;
    /// Failures lower it, and successes raise it again.
    size_t max_in_flight = 0;
    Instant paused_until = Instant::min();
    Instant failing_since = Instant::max();
  };

  struct Partition {
    std::string_view key;
    Limiter limiter;
    std::list<Write> waiting{};
    /// The sequences that have a write in flight.
    std::vector<size_t> running{};
    Backoff backoff{50ms, 1s};
    /// How many entries of `ready_` and `releases_` point to it. It is not erased until there are none.
    size_t references = 0;
    bool is_ready = false;
  };

  /// When units stop counting against a partition, or without one against the table.
  struct Release {
    Instant time;
    Partition* partition;
    uint32_t units;
    bool operator<(const Release& other) const { return time > other.time; }
  };

  struct HotKey {
    Instant reported_until{};
    bool is_logged = false;
  };

  Task<> dispatch();
  void release_due();
  void drop_closed();
  Request next_request();
  bool can_send(const Partition& partition) const;
  /// Adds the partition to `ready_` if it can send. If it is idle, erases it, which invalidates the reference.
  void reschedule(Partition& partition);
  void release_at(Instant time, Partition* partition, uint32_t units);

  Task<> send(Request request);
  /// If a lease runs out first, the destination is cancelled wherever it waits, so that it begins no further attempt.
  Task<> send_while_held(Request& request);
  Task<> until_a_lease_runs_out(const Request& request);
  Task<> write_or_dead_letter(Request& request);
  /// Whether more of it is to be sent. Closes it if its lease has run out.
  bool is_wanted(RecordGroup& group);
  void note_success(Write& write, uint32_t units_used);
  void note_failure(const Request& request, const Error& error);
  void note_hot(const Partition& partition, std::string_view why);
  /// Returns null if the list is full of keys that are hotter.
  HotKey* list_as_hot(const Partition& partition);
  /// Makes it the next of its partition, if its group is still wanted.
  void put_back(Write write);
  void finish_write(RecordGroup& group);

  Runtime& runtime_;
  Destination& destination_;
  Destination::Traits traits_;
  DeadLetters& dead_letters_;
  Pacing pacing_;
  Logger log_;

  std::unordered_map<std::string, Partition> partitions_;
  std::deque<Partition*> ready_;
  std::priority_queue<Release> releases_;
  Limiter table_;
  size_t in_flight_ = 0;
  bool any_closed_early_ = false;

  SinkStats totals_;
  /// Up to ten keys that were held back or throttled lately.
  std::map<std::string, HotKey, std::less<>> hot_keys_;
  Instant next_hot_warning_ = Instant::min();
  Instant next_failure_warning_ = Instant::min();

  Signal work_;
  Signal progress_;
  TaskGroup tasks_;
};

}  // namespace tailrace::sinks
