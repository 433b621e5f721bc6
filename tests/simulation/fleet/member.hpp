#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "consumer/worker.hpp"
#include "simulation/fleet/ledger.hpp"

namespace tailrace::simulation {

/// How the application's handlers behave. The chances are for each call.
struct Habits {
  Duration longest_work = 20ms;
  double throw_chance = 0;
  double hang_chance = 0;
  Duration longest_hang = 1min;
  /// A deferred batch is acknowledged after up to `longest_deferral`, and so out of order, unless it is dropped.
  double defer_chance = 0;
  Duration longest_deferral = 3s;
  double drop_chance = 0;
  double checkpoint_chance = 0;
  /// No batch is finished for as long as this is set.
  bool blocked = false;
};

/// Takes what happened, and to which shard or worker.
using Trace = std::function<void(std::string subject, std::string event)>;

/// One life of one worker's process: the production Worker, with handlers that report to the ledger.
class Member {
 public:
  struct Surroundings {
    Cloud& cloud;
    Ledger& ledger;
    const Habits& habits;
    const Trace& trace;
    size_t memory_budget;
  };

  Member(const Surroundings& surroundings, consumer::WorkerConfig config);
  ~Member();

  void request_stop();
  /// Has AWS refuse the present credentials, and their source offer no others for a while.
  void expire_credentials(Duration until_renewed);
  void check_memory();
  /// Pauses one shard, or the whole worker, as an application would.
  void pause_reading(std::optional<size_t> shard, Duration length);
  bool is_paused(size_t shard) const { return paused_.contains(std::nullopt) || paused_.contains(shard); }
  Snapshot snapshot() const { return published_->read(process.now()); }

  Process process;
  /// The shards that it has handlers for.
  std::multiset<size_t> reading;
  /// None of its handlers finishes a batch for as long as this is set.
  bool blocked = false;
  bool stopping = false;
  /// It has got through start-up, after which no fault may end it.
  bool joined = false;
  bool exited = false;

 private:
  class Handler;

  aws::Credentials credentials() const;
  Task<> run();
  Task<> resume_later(std::optional<size_t> shard, Duration length);
  void tell_pauses();

  Surroundings around_;
  Random random_;
  std::shared_ptr<MemoryBudget> memory_;
  std::shared_ptr<consumer::PublishedSnapshot> published_;
  std::multiset<std::optional<size_t>> paused_;
  size_t bytes_with_handlers_ = 0;
  uint64_t key_ = 0;
  uint64_t next_key_ = 0;
  Duration next_key_at_{};
  /// Like an application's own threads, these outlive a handler.
  TaskGroup deferred_;
  std::unique_ptr<consumer::Worker> worker_;
};

}  // namespace tailrace::simulation
