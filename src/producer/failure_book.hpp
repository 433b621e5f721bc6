#pragma once

#include <map>
#include <thread>
#include <unordered_map>

#include "producer/pending.hpp"

namespace tailrace::producer {

/// What a producer remembers of its failures: the keys that they have stopped, and those that nobody has seen.
/// Its owner guards it with a mutex.
class FailureBook {
 public:
  explicit FailureBook(std::string stream) : stream_(std::move(stream)) {}

  /// For a record whose `failure` is set.
  void note_failure(Pending& record);
  void note_seen(Pending& record);
  /// For failures that have no record in hand.
  void add_unseen(const Error& failure, size_t records);
  size_t unseen_records() const;
  /// Describes the unseen failures, of which there must be some.
  Error describe_unseen() const;

  uint64_t reports() const { return reports_; }
  void note_sent_by_this_thread(uint64_t serial);
  /// What this thread's `check` throws. Every record up to `settled_serial` has its outcome.
  std::optional<Error> take_report(uint64_t settled_serial);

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
  /// A thread that may have records out.
  struct Sender {
    uint64_t reports_before = 0;
    uint64_t last_serial = 0;
  };

  std::string stream_;
  std::map<Errc, Unseen> unseen_;
  uint64_t reports_ = 0;
  std::optional<Error> last_report_;
  std::unordered_map<std::thread::id, Sender> senders_;

  std::unordered_map<HashKey, std::shared_ptr<const Error>, LowBits> stopped_keys_;
  /// Set once too many keys are stopped to remember them.
  std::shared_ptr<const Error> stopper_of_all_;
};

/// The failure of a record that was never sent, because this one befell an earlier record of its key.
Error failure_behind(const Error& earlier);

}  // namespace tailrace::producer
