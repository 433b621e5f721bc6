#pragma once

#include <map>
#include <unordered_map>

#include "producer/pending.hpp"

namespace tailrace::producer {

/// What a producer remembers of its failures: the keys that they have stopped, and those that nobody has seen.
/// Its owner guards it with a mutex.
class FailureBook {
 public:
  explicit FailureBook(std::string stream) : stream_(std::move(stream)) {}

  void note_sent(Pending& record);
  void note_settled(const Pending& record);
  /// For a record whose `failure` is set.
  void note_failure(Pending& record);
  void note_seen(Pending& record);
  /// Every record that has no outcome has failed with this.
  void note_abandoned(const Error& failure);
  size_t unseen_records() const;
  /// Describes the unseen failures, of which there must be some.
  Error describe_unseen() const;

  uint64_t reports() const { return reports_; }
  /// What this thread's `check` throws.
  std::optional<Error> take_report();

  void stop_key(const Pending& record);
  /// The failure that has stopped this record's key, or null.
  std::shared_ptr<const Error> stopper_of(const Pending& record) const;
  /// What `send` throws for a record of a stopped key.
  Error refusal_for(const Pending& record) const;
  void resume(HashKey key) { stopped_keys_.erase(key); }
  void resume_all();
  size_t stopped_keys() const { return stopped_keys_.size(); }

 private:
  struct Unseen {
    Error first;
    size_t records = 0;
  };
  /// How many records each sending thread has. One that has none has no entry.
  using CountsBySender = std::unordered_map<uint64_t, size_t>;

  void add_unseen(const Error& failure, uint64_t sender, size_t records);

  std::string stream_;
  CountsBySender unsettled_by_sender_;
  CountsBySender unseen_by_sender_;
  std::map<Errc, Unseen> unseen_;
  uint64_t reports_ = 0;
  /// For each thread whose failures another thread's `check` has reported.
  std::unordered_map<uint64_t, Error> missed_reports_;

  std::unordered_map<HashKey, std::shared_ptr<const Error>, LowBits> stopped_keys_;
  /// Set once too many keys are stopped to remember them.
  std::shared_ptr<const Error> stopper_of_all_;
};

/// The failure of a record that was never sent, because this one befell an earlier record of its key.
Error failure_behind(const Error& earlier);

}  // namespace tailrace::producer
