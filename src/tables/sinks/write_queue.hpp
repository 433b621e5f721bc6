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
  static constexpr Duration patience = 1min;

  WriteQueue(Runtime& runtime, Destination& destination, DeadLetters& dead_letters, Pacing pacing, Logger log);

  /// Waits while so many partitions are ready that reading further ahead would gain nothing.
  Task<> room();
  /// Takes some or all of the parcel's records, in order.
  void add(const std::shared_ptr<Parcel>& parcel, std::vector<std::pair<Source, Route>> records);
  /// Gives the parcel its outcome, unless it has one. What is already on its way is not recalled.
  void close(Parcel& parcel, const Result<>& outcome);
  Task<> until_closed(const Parcel& parcel);

  SinkStats stats() const;

 private:
  struct Write {
    Source source;
    /// Oldest first. They are written only if the table refuses those after them.
    std::vector<const Record*> superseded{};
    size_t sequence = 0;
    uint32_t units = 0;
    bool batchable = false;
  };

  /// What a partition and the table each keep track of.
  struct Gauge {
    bool has_room(uint32_t more, double rate) const { return units == 0 || static_cast<double>(units + more) <= rate; }
    void succeed(size_t max_width) {
      width = std::min(width + 1, max_width);
      failing_since = Instant::max();
    }

    uint64_t units = 0;
    /// How many may be in flight. Failures narrow it, and successes widen it again.
    size_t width = 0;
    Instant rests_until = Instant::min();
    Instant failing_since = Instant::max();
  };

  struct Partition {
    std::string_view key;
    Gauge gauge;
    std::list<Write> waiting{};
    /// The sequences that have a write in flight.
    std::vector<size_t> running{};
    Backoff backoff{50ms, 1s};
    /// Its places in `ready_` and `releases_`.
    size_t references = 0;
    bool is_ready = false;
  };

  struct Sent {
    Partition* partition;
    Write write;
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
  std::vector<Sent> next_request();
  bool can_send(const Partition& partition) const;
  /// Puts the partition in line if it can send, and forgets it if it is idle.
  void review(Partition& partition);
  void release_at(Instant time, Partition* partition, uint32_t units);

  Task<> send(std::vector<Sent> request);
  /// Returns false if a lease ran out first. The destination is then stopped wherever it waits, so that it begins no
  /// further attempt.
  Task<bool> send_while_held(std::vector<Sent>& request, std::vector<uint32_t>& used);
  Task<> until_a_lease_runs_out(const std::vector<Sent>& request);
  Task<> send_or_refuse(std::vector<Sent>& request, std::vector<uint32_t>& used);
  /// Whether more of it is to be sent. Closes it if its lease has run out.
  bool is_wanted(Parcel& parcel);
  void note_success(const Sent& sent);
  void note_failure(const std::vector<Sent>& request, const Error& error);
  void note_hot(const Partition& partition, std::string_view why);
  /// Returns null if the list is full of keys that are hotter.
  HotKey* list_as_hot(const Partition& partition);
  /// Makes it the next of its partition, if its parcel is still wanted.
  void put_back(Partition& partition, Write write);
  void finish(Parcel& parcel);

  Runtime& runtime_;
  Destination& destination_;
  Destination::Traits traits_;
  DeadLetters& dead_letters_;
  Pacing pacing_;
  Logger log_;

  std::unordered_map<std::string, Partition> partitions_;
  std::deque<Partition*> ready_;
  std::priority_queue<Release> releases_;
  Gauge table_;
  size_t in_flight_ = 0;
  bool any_closed_early_ = false;

  SinkStats totals_;
  /// The few latest.
  std::map<std::string, HotKey, std::less<>> hot_keys_;
  Instant next_hot_warning_ = Instant::min();
  Instant next_failure_warning_ = Instant::min();

  Signal work_;
  Signal progress_;
  TaskGroup tasks_;
};

}  // namespace tailrace::sinks
