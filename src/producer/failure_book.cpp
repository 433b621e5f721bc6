#include "producer/failure_book.hpp"

#include <atomic>

#include <fmt/format.h>

namespace tailrace::producer {
namespace {

/// An outage can stop a new key with every record.
constexpr size_t max_stopped_keys = 100'000;

/// Unlike a thread's id, this is never given to a later thread.
uint64_t this_sender() {
  static constinit std::atomic<uint64_t> senders = 0;
  thread_local const uint64_t sender = ++senders;
  return sender;
}

void count_down(std::unordered_map<uint64_t, size_t>& counts, uint64_t sender) {
  const auto count = counts.find(sender);
  if (count != counts.end() && --count->second == 0) counts.erase(count);
}

}  // namespace

Error failure_behind(const Error& earlier) {
  return {earlier.code(), "an earlier record of its key has failed: " + earlier.cause(), earlier.remedy(),
          earlier.service_code()};
}

void FailureBook::note_sent(Pending& record) {
  record.sender = this_sender();
  ++unsettled_by_sender_[record.sender];
}

void FailureBook::note_settled(const Pending& record) { count_down(unsettled_by_sender_, record.sender); }

void FailureBook::note_abandoned(const Error& failure) {
  for (const auto [sender, records] : std::exchange(unsettled_by_sender_, {})) add_unseen(failure, sender, records);
}

void FailureBook::note_failure(Pending& record) {
  record.is_failure_seen = false;
  record.failed_after_report = reports_;
  add_unseen(*record.failure, record.sender, 1);
}

void FailureBook::note_seen(Pending& record) {
  if (std::exchange(record.is_failure_seen, true) || record.failed_after_report != reports_) return;
  count_down(unseen_by_sender_, record.sender);
  const auto kind = unseen_.find(record.failure->code());
  if (kind != unseen_.end() && --kind->second.records == 0) unseen_.erase(kind);
}

void FailureBook::add_unseen(const Error& failure, uint64_t sender, size_t records) {
  unseen_by_sender_[sender] += records;
  unseen_.try_emplace(failure.code(), failure).first->second.records += records;
}

size_t FailureBook::unseen_records() const {
  size_t records = 0;
  for (const auto& [code, kind] : unseen_) records += kind.records;
  return records;
}

Error FailureBook::describe_unseen() const {
  const Error& failure = unseen_.begin()->second.first;
  const size_t records = unseen_records();
  return {failure.code(),
          fmt::format("{} {} for stream '{}' failed: {}", records, records == 1 ? "record" : "records", stream_,
                      failure.cause()),
          failure.remedy(), failure.service_code()};
}

// Suppose that two handlers share a producer, and each flushes before it lets its batch be checkpointed. The records
// of both fail, and the first flush reports them all. If the second then returned, its batch would be lost.
std::optional<Error> FailureBook::take_report() {
  std::optional<Error> report;
  if (!unseen_.empty()) {
    report = describe_unseen();
    for (const auto [sender, records] : unseen_by_sender_) missed_reports_.try_emplace(sender, *report);
    unseen_by_sender_.clear();
    unseen_.clear();
    ++reports_;
  }
  const auto missed = missed_reports_.extract(this_sender());
  if (missed && !report) report = missed.mapped();
  return report;
}

void FailureBook::stop_key(const Pending& record) {
  if (stopped_keys_.size() < max_stopped_keys) {
    stopped_keys_.try_emplace(record.hash, record.failure);
  } else if (!stopper_of_all_ && !stopped_keys_.contains(record.hash)) {
    stopper_of_all_ = record.failure;
  }
}

std::shared_ptr<const Error> FailureBook::stopper_of(const Pending& record) const {
  if (!record.has_key()) return nullptr;
  const auto stopped = stopped_keys_.find(record.hash);
  return stopped == stopped_keys_.end() ? stopper_of_all_ : stopped->second;
}

Error FailureBook::refusal_for(const Pending& record) const {
  const std::shared_ptr<const Error> stopper = stopper_of(record);
  if (stopper_of_all_) {
    return {stopper->code(),
            fmt::format("every key is stopped, since records of over {} keys have failed: {}", max_stopped_keys,
                        stopper->cause()),
            "call resume_all, and send the failed records again first", stopper->service_code()};
  }
  return {stopper->code(),
          fmt::format("the key '{}' is stopped, since a record of it has failed: {}", record.key(), stopper->cause()),
          "call resume for the key, and send its failed records again first", stopper->service_code()};
}

void FailureBook::resume_all() {
  stopped_keys_ = {};
  stopper_of_all_ = nullptr;
}

}  // namespace tailrace::producer
