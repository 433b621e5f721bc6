#include "producer/outbox.hpp"

#include "base/text.hpp"

namespace tailrace::producer {
namespace {

/// With this much waiting, lingering would make no call fuller.
constexpr size_t bytes_worth_a_call = size_t{1} << 20;
/// A longer wait would overflow the clock's nanoseconds.
constexpr std::chrono::milliseconds longest_timeout = std::chrono::years(100);

void require_valid_key(std::string_view key) {
  if (is_utf8(key) && count_characters(key) <= kinesis::max_key_characters) return;
  throw Error(Errc::invalid_argument, "a partition key is not UTF-8 text of at most 256 characters",
              "use a hash of it, in hexadecimal");
}

Error oversize_error(size_t bytes, size_t limit, std::string_view stream) {
  return {Errc::limit_exceeded,
          fmt::format("a record of {} bytes, with its key, is over the limit of {} bytes of stream '{}'", bytes, limit,
                      stream),
          limit < kinesis::max_record_bytes ? "split it, or raise the stream's maximum record size"
                                            : "split it, or store it elsewhere and send a reference"};
}

}  // namespace

Outbox::Outbox(const std::string& stream, const ProducerOptions& options)
    : stream_(stream),
      aggregates_(options.aggregate),
      log_(options.log),
      budget_(options.memory_bytes),
      failures_(stream) {}

bool Outbox::wait(Lock& lock, Timeout timeout, const std::function<bool()>& is_over) {
  if (is_over()) return true;
  if (timeout && *timeout <= 0ms) return false;
  if (std::this_thread::get_id() == writer_thread_) {
    throw Error(Errc::invalid_argument, "a callback of a producer would wait for that producer, and so for itself",
                "use try_send in a callback, and wait on a thread of your own");
  }
  if (timeout) return changed_.wait_for(lock, std::min(*timeout, longest_timeout), is_over);
  changed_.wait(lock, is_over);
  return true;
}

void Outbox::wake_writer(Urgency urgency) {
  if (new_records_.empty() || !wake_ || announced_ >= urgency) return;
  wake_(urgency);
  announced_ = urgency;
}

void Outbox::throw_if_refused(const Pending& record) const {
  if (is_closed_) throw Error(Errc::invalid_argument, fmt::format("the producer of stream '{}' is closed", stream_));
  if (abandoned_with_) throw Error(*abandoned_with_);
  // One without a key is given one, of at least a character.
  if (const size_t bytes = record.size + (record.has_key() ? 0 : 1); bytes > record_limit_)
    throw oversize_error(bytes, record_limit_, stream_);
  if (failures_.stopper_of(record)) throw failures_.refusal_for(record);
}

PendingPtr Outbox::add(std::string_view data, std::string_view partition_key, WhenFull when_full) {
  require_valid_key(partition_key);
  // One that no stream takes is not worth copying.
  if (const size_t bytes = data.size() + partition_key.size(); bytes > kinesis::max_record_bytes) {
    const Lock lock(mutex_);
    throw oversize_error(bytes, record_limit_, stream_);
  }
  auto record = std::make_shared<Pending>(partition_key, data);

  Lock lock(mutex_);
  throw_if_refused(*record);
  while (!budget_.has_room_for(*record)) {
    wake_writer(Urgency::now);
    if (when_full == WhenFull::refuse) return nullptr;
    wait(lock, {}, [&] { return budget_.has_room_for(*record) || is_closed_ || abandoned_with_; });
    throw_if_refused(*record);
  }
  record->serial = stats_.records_accepted + 1;
  // These two can run out of memory, so they come before the record is counted as accepted.
  failures_.note_sent(*record);
  new_records_.push_back(record);
  ++stats_.records_accepted;
  ++flush_groups_.rbegin()->second.unsettled;
  budget_.take(*record);
  new_bytes_ += record->size;
  const bool fills_a_call =
      new_bytes_ >= bytes_worth_a_call || (!aggregates_ && new_records_.size() >= kinesis::max_entries_per_call);
  wake_writer(fills_a_call ? Urgency::now : Urgency::after_linger);
  return record;
}

void Outbox::when_room(std::string_view partition_key, Notice notice) {
  const Pending probe(partition_key, "");
  Lock lock(mutex_);
  if (!budget_.has_room_for(probe) && !is_closed_ && !abandoned_with_) {
    room_notices_.push_back(std::move(notice));
    return wake_writer(Urgency::now);
  }
  call_in_turn(lock, {nullptr, std::move(notice)});
}

bool Outbox::wait_for_outcome(const Pending& record, Timeout timeout) {
  Lock lock(mutex_);
  return wait(lock, timeout, [&] { return is_settled(record); });
}

void Outbox::adopt_abandonment(Pending& record) {
  if (record.stored_as || record.failure) return;
  record.failure = abandoned_with_;
  record.failed_after_report = abandoned_after_report_;
}

Result<Receipt> Outbox::read_outcome(Pending& record) {
  const Lock lock(mutex_);
  if (const auto& entry = record.stored_as)
    return Receipt{entry->shard_id, entry->sequence_number, record.sub_sequence_number};
  adopt_abandonment(record);
  failures_.note_seen(record);
  return std::unexpected(*record.failure);
}

void Outbox::when_settled(const PendingPtr& record, Notice notice) {
  Lock lock(mutex_);
  if (!is_settled(*record)) {
    record_notices_.emplace(record->serial, RecordNotice{record, std::move(notice)});
    record->has_callbacks = true;
    return;
  }
  call_in_turn(lock, {record, std::move(notice)});
}

uint64_t Outbox::begin_flush() {
  const uint64_t last = stats_.records_accepted;
  FlushGroup& open = flush_groups_.rbegin()->second;
  if (flush_groups_.size() == 1 && open.unsettled == 0) flushed_serial_ = last;
  if (flushed_serial_ < last) flush_groups_[last].unsettled += std::exchange(open.unsettled, 0);
  wake_writer(Urgency::now);
  return last;
}

bool Outbox::wait_until_flushed(Timeout timeout) {
  Lock lock(mutex_);
  return wait(lock, timeout, [this, last = begin_flush()] { return flushed_serial_ >= last; });
}

void Outbox::when_flushed(Notice notice) {
  Lock lock(mutex_);
  if (const uint64_t last = begin_flush(); flushed_serial_ < last)
    return flush_groups_.at(last).notices.push_back(std::move(notice));
  call_in_turn(lock, {nullptr, std::move(notice)});
}

void Outbox::check() {
  const Lock lock(mutex_);
  if (const std::optional<Error> report = failures_.take_report()) throw Error(*report);
}

void Outbox::resume(std::string_view partition_key) {
  const HashKey hash = kinesis::hash_of(partition_key);
  const Lock lock(mutex_);
  failures_.resume(hash);
}

void Outbox::resume_all() {
  const Lock lock(mutex_);
  failures_.resume_all();
}

void Outbox::refuse_new_records() {
  const Lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
}

ProducerSnapshot Outbox::snapshot() const {
  const Lock lock(mutex_);
  ProducerSnapshot snapshot = published_;
  snapshot.stream = stream_;
  snapshot.stats = stats_;
  snapshot.records_waiting = stats_.records_accepted - stats_.records_stored - stats_.records_failed;
  snapshot.memory_bytes = budget_.used();
  snapshot.memory_limit_bytes = budget_.capacity();
  snapshot.stopped_keys = failures_.stopped_keys();
  return snapshot;
}

void Outbox::attach(std::function<void(Urgency)> wake) {
  const Lock lock(mutex_);
  wake_ = std::move(wake);
}

void Outbox::note_writer_thread() {
  const Lock lock(mutex_);
  writer_thread_ = std::this_thread::get_id();
}

bool Outbox::is_writer_thread() const {
  const Lock lock(mutex_);
  return writer_thread_ == std::this_thread::get_id();
}

void Outbox::set_record_limit(size_t bytes) {
  const Lock lock(mutex_);
  record_limit_ = bytes;
}

std::vector<PendingPtr> Outbox::take_new() {
  const Lock lock(mutex_);
  new_bytes_ = 0;
  announced_.reset();
  return std::exchange(new_records_, {});
}

void Outbox::record_outcome(Outcome& outcome) {
  Pending& record = *outcome.record;
  budget_.give_back(record);
  failures_.note_settled(record);
  record.stored_as = std::move(outcome.stored_as);
  record.sub_sequence_number = outcome.sub_sequence_number;
  record.failure = std::move(outcome.failure);
  if (record.failure) {
    ++stats_.records_failed;
    failures_.note_failure(record);
    if (record.is_chained) failures_.stop_key(record);
  } else {
    ++stats_.records_stored;
    stats_.bytes_stored += record.size;
  }
  if (!record.has_callbacks) return;
  const auto [first, end] = record_notices_.equal_range(record.serial);
  for (auto each = first; each != end; ++each) due_notices_.push_back(std::move(each->second));
  record_notices_.erase(first, end);
}

// This happens under the same lock as the failure itself. Otherwise a sender could see the failure and resume the key
// first, and these records would then overtake the one that failed.
void Outbox::add_new_records_of_stopped_keys(std::vector<Outcome>& outcomes) {
  std::erase_if(new_records_, [&](const PendingPtr& record) {
    const std::shared_ptr<const Error> stopper = failures_.stopper_of(*record);
    if (!stopper) return false;
    record_outcome(outcomes.emplace_back(
        Outcome{.record = record, .failure = std::make_shared<const Error>(failure_behind(*stopper))}));
    return true;
  });
}

void Outbox::settle(std::vector<Outcome> outcomes, const ProducerStats& traffic) {
  for (const Outcome& outcome : outcomes) std::string().swap(outcome.record->bytes);
  Lock lock(mutex_);
  stats_.entries_sent = traffic.entries_sent;
  stats_.entries_throttled = traffic.entries_throttled;
  stats_.records_repeated = traffic.records_repeated;
  stats_.aggregates_misrouted = traffic.aggregates_misrouted;
  if (outcomes.empty()) return;

  const uint64_t failed_before = stats_.records_failed;
  for (Outcome& outcome : outcomes) record_outcome(outcome);
  if (stats_.records_failed > failed_before) add_new_records_of_stopped_keys(outcomes);
  // A flush covers the callbacks of its records, since a failure that one of them looks at is not the flush's to throw.
  call_due(lock);

  for (const Outcome& outcome : outcomes) --flush_groups_.lower_bound(outcome.record->serial)->second.unsettled;
  while (flush_groups_.size() > 1 && flush_groups_.begin()->second.unsettled == 0) {
    auto group = flush_groups_.extract(flush_groups_.begin());
    flushed_serial_ = group.key();
    make_due(std::move(group.mapped().notices));
  }
  make_due(std::exchange(room_notices_, {}));
  changed_.notify_all();
  call_due(lock);
}

void Outbox::publish(ProducerSnapshot snapshot) {
  const Lock lock(mutex_);
  std::swap(published_, snapshot);
}

std::optional<Error> Outbox::peek_at_failures() const {
  const Lock lock(mutex_);
  return failures_.unseen_records() > 0 ? std::optional(failures_.describe_unseen()) : std::nullopt;
}

void Outbox::abandon(const Error& error) {
  Lock lock(mutex_);
  if (abandoned_with_) return;
  abandoned_with_ = std::make_shared<const Error>(error);
  abandoned_after_report_ = failures_.reports();
  stats_.records_failed = stats_.records_accepted - stats_.records_stored;
  failures_.note_abandoned(error);
  wake_ = nullptr;
  new_records_ = {};
  budget_ = SendBudget(budget_.capacity());
  published_.calls_in_flight = 0;
  published_.shards = {};
  published_.hot_keys = {};

  for (auto& [serial, waiting] : std::exchange(record_notices_, {})) due_notices_.push_back(std::move(waiting));
  call_due(lock);
  for (auto& [serial, group] : std::exchange(flush_groups_, {{UINT64_MAX, {}}})) make_due(std::move(group.notices));
  flushed_serial_ = stats_.records_accepted;
  make_due(std::exchange(room_notices_, {}));
  changed_.notify_all();
  call_due(lock);
  writer_thread_ = {};
}

void Outbox::make_due(std::vector<Notice> notices) {
  for (Notice& notice : notices) due_notices_.emplace_back(nullptr, std::move(notice));
}

void Outbox::call_unlocked(Lock& lock, RecordNotice due) {
  lock.unlock();
  bool has_returned = false;
  try {
    std::exchange(due.notice, nullptr)();
    has_returned = true;
  } catch (const std::exception& failure) {
    log_.error("a callback of the producer of stream '{}' threw: {}", stream_, failure.what());
  } catch (...) {
    log_.error("a callback of the producer of stream '{}' threw", stream_);
  }
  lock.lock();
  if (!has_returned && due.record && due.record->is_failure_seen) failures_.note_failure(*due.record);
}

void Outbox::call_due(Lock& lock) {
  is_calling_back_ = true;
  while (!due_notices_.empty()) {
    RecordNotice due = std::move(due_notices_.front());
    due_notices_.pop_front();
    call_unlocked(lock, std::move(due));
  }
  is_calling_back_ = false;
}

// While the writer is calling back, an earlier record of the same key may still be waiting for its turn.
void Outbox::call_in_turn(Lock& lock, RecordNotice due) {
  if (is_calling_back_) return due_notices_.push_back(std::move(due));
  call_unlocked(lock, std::move(due));
}

}  // namespace tailrace::producer
