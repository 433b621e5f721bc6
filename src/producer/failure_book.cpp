#include "producer/failure_book.hpp"

#include <fmt/format.h>

namespace tailrace::producer {
namespace {

/// An outage can stop a new key with every record.
constexpr size_t max_stopped_keys = 100'000;

}  // namespace

Error failure_behind(const Error& earlier) {
  return {earlier.code(), "an earlier record of its key has failed: " + earlier.cause(), earlier.remedy(),
          earlier.service_code()};
}

void FailureBook::note_failure(Pending& record) {
  record.is_failure_seen = false;
  record.failed_after_report = reports_;
  add_unseen(*record.failure, 1);
}

void FailureBook::note_seen(Pending& record) {
  if (std::exchange(record.is_failure_seen, true) || record.failed_after_report != reports_) return;
  const auto kind = unseen_.find(record.failure->code());
  if (kind != unseen_.end() && --kind->second.records == 0) unseen_.erase(kind);
}

void FailureBook::add_unseen(const Error& failure, size_t records) {
  if (records > 0) unseen_.try_emplace(failure.code(), failure).first->second.records += records;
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

void FailureBook::note_sent_by_this_thread(uint64_t serial) {
  senders_.try_emplace(std::this_thread::get_id(), reports_).first->second.last_serial = serial;
}

// Suppose that two handlers share a producer, and each flushes before it lets its batch be checkpointed. The records
// of both fail, and the first flush reports them all. If the second then returned, its batch would be lost.
std::optional<Error> FailureBook::take_report(uint64_t settled_serial) {
  const auto sender = senders_.find(std::this_thread::get_id());
  const bool has_missed_report = sender != senders_.end() && sender->second.reports_before != reports_;
  std::optional<Error> report = has_missed_report ? last_report_ : std::nullopt;
  if (!unseen_.empty()) {
    report = last_report_ = describe_unseen();
    unseen_.clear();
    ++reports_;
  }
  if (sender != senders_.end()) {
    sender->second.reports_before = reports_;
    if (sender->second.last_serial <= settled_serial) senders_.erase(sender);
  }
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
