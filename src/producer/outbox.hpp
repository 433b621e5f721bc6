#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "base/logger.hpp"
#include "producer/failure_book.hpp"
#include "producer/send_budget.hpp"
#include "tailrace/producer.hpp"

namespace tailrace::producer {

/// All that the senders' threads and the writer share: records on their way in, and outcomes on their way out.
/// Every function is safe on any thread.
class Outbox {
 public:
  using Notice = std::function<void()>;
  using Timeout = std::optional<std::chrono::milliseconds>;
  enum class WhenFull { wait, refuse };
  enum class Urgency { after_linger, now };

  Outbox(const std::string& stream, const ProducerOptions& options);

  // For senders. Each is as the function of Producer or Delivery that calls it.

  /// Null if it is refused for lack of room.
  PendingPtr add(std::string_view data, std::string_view partition_key, WhenFull when_full);
  void when_room(std::string_view partition_key, Notice notice);

  bool wait_for_outcome(const Pending& record, Timeout timeout);
  /// For a record that has its outcome. Its failure then counts as seen.
  Result<Receipt> read_outcome(Pending& record);
  void when_settled(const PendingPtr& record, Notice notice);

  bool wait_until_flushed(Timeout timeout);
  void when_flushed(Notice notice);
  void check();
  void resume(std::string_view partition_key);
  void resume_all();
  void refuse_new_records();
  ProducerSnapshot snapshot() const;

  // For the writer.

  /// `wake` is called under the lock when there are records to take, so it may only post to the writer's thread.
  void attach(std::function<void(Urgency)> wake);
  /// From now on, the calling thread gets an error where it would wait for itself.
  void note_writer_thread();
  bool is_writer_thread() const;
  void set_record_limit(size_t bytes);
  std::vector<PendingPtr> take_new();
  /// Takes the outcomes of each key in order. `traffic` has the totals that only the writer knows.
  void settle(std::vector<Outcome> outcomes, const ProducerStats& traffic);
  /// Takes the parts of a snapshot that only the writer knows.
  void publish(ProducerSnapshot snapshot);
  /// What `check` would throw for the unseen failures.
  std::optional<Error> peek_at_failures() const;
  /// For its thread, once the writer has gone. Every record that has no outcome fails with this.
  void abandon(const Error& error);

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// The records that were accepted between two flushes.
  struct FlushGroup {
    size_t unsettled = 0;
    std::vector<Notice> notices{};
  };
  struct RecordNotice {
    PendingPtr record;
    Notice notice;
  };

  bool wait(Lock& lock, Timeout timeout, const std::function<bool()>& is_over);
  bool is_settled(const Pending& record) const { return record.stored_as || record.failure || abandoned_with_; }
  void throw_if_refused(const Pending& record) const;
  void wake_writer(Urgency urgency);
  /// Returns the serial of the last record that the flush covers.
  uint64_t begin_flush();
  void record_outcome(Outcome& outcome);
  void add_new_records_of_stopped_keys(std::vector<Outcome>& outcomes);
  /// For a record of an abandoned producer, which has no outcome of its own yet.
  void adopt_abandonment(Pending& record);
  void make_due(std::vector<Notice> notices);
  void call_due(Lock& lock);
  void call_in_turn(Lock& lock, RecordNotice due);
  void call_unlocked(Lock& lock, RecordNotice due);

  const std::string stream_;
  const bool aggregates_;
  const Logger log_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void(Urgency)> wake_;
  std::thread::id writer_thread_;
  size_t record_limit_ = kinesis::max_record_bytes;
  bool is_closed_ = false;
  std::shared_ptr<const Error> abandoned_with_;
  uint64_t abandoned_after_report_ = 0;

  SendBudget budget_;
  FailureBook failures_;
  /// Those that the writer has not taken yet.
  std::vector<PendingPtr> new_records_;
  size_t new_bytes_ = 0;
  /// What the writer has been told about them.
  std::optional<Urgency> announced_;

  /// By the serial of their last record. The last group is open, and takes new records.
  std::map<uint64_t, FlushGroup> flush_groups_{{UINT64_MAX, {}}};
  uint64_t flushed_serial_ = 0;

  std::multimap<uint64_t, RecordNotice> record_notices_;
  std::vector<Notice> room_notices_;
  std::deque<RecordNotice> due_notices_;
  bool is_calling_back_ = false;

  ProducerStats stats_;
  ProducerSnapshot published_;
};

}  // namespace tailrace::producer
