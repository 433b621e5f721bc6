// What follows from the reply to a call: each of its records is stored, goes back into its queue, or fails for good.
#include <fmt/format.h>

#include "producer/writer.hpp"

namespace tailrace::producer {
namespace {

/// If no listing shows an aggregate's shard for this long, its outcome counts as unknown.
constexpr Duration longest_wait_for_listing = 30s;

Error entry_error(const std::string& error_code, const std::string& stream) {
  const bool is_throttled =
      error_code.starts_with("ProvisionedThroughputExceeded") || error_code.contains("Throttling");
  return {is_throttled ? Errc::throttled : Errc::unavailable,
          fmt::format("Kinesis refused a record for stream '{}': {}", stream, error_code),
          is_throttled ? "add shards, or spread the partition keys" : "", error_code};
}

bool leaves_outcome_unknown(const Error& error) {
  return error.code() == Errc::unavailable || error.code() == Errc::corrupt_data;
}

}  // namespace

Task<> Writer::send(PlannedCall call) {
  Attempt outcome{.call = call, .sent_at = runtime_.now()};
  Task<std::vector<kinesis::PutResult>> request = stream_.put_records(call.to_entries());
  for (PlannedEntry& entry : call.entries) std::string().swap(entry.aggregate);
  const Result<std::vector<kinesis::PutResult>> results = co_await attempt(std::move(request));
  --calls_in_flight_;
  bytes_in_flight_ -= call.bytes;
  if (!results) {
    note_call_failure(outcome, results.error());
    co_return finish(outcome);
  }

  throttle_.note_reply(runtime_.now() - outcome.sent_at);
  const std::vector<size_t> unplaced = note_results(outcome, *results);
  finish(outcome);
  if (unplaced.empty()) co_return;
  const Instant deadline = runtime_.now() + longest_wait_for_listing;
  for (const size_t index : unplaced) co_await layout_.await_range_of((*results)[index].shard_id, deadline);
  for (const size_t index : unplaced) note_stored(outcome, call.entries[index], (*results)[index]);
  finish(outcome);
}

void Writer::finish(Attempt& attempt) {
  schedule_ready();
  note_activity();
  outbox_.settle(std::exchange(attempt.outcomes, {}), traffic_);
}

std::vector<size_t> Writer::note_results(Attempt& attempt, const std::vector<kinesis::PutResult>& results) {
  std::vector<size_t> unplaced;
  std::optional<Error> refusal;
  for (size_t index = 0; index < results.size(); ++index) {
    const PlannedEntry& entry = attempt.call.entries[index];
    const kinesis::PutResult& result = results[index];
    if (!result.error_code.empty()) {
      if (!refusal || refusal->service_code() != result.error_code)
        refusal = entry_error(result.error_code, stream_.name());
      if (refusal->code() != Errc::throttled) entry.lane->pacer.note_failure(runtime_.now(), attempt.sent_at);
      note_entry_failure(attempt, entry, *refusal);
      continue;
    }
    has_stored_ = true;
    failures_.end();
    entry.lane->failures.end();
    entry.lane->pacer.note_stored();
    if (index == 0 || result.shard_id != results[index - 1].shard_id) layout_.note_stored_in(result.shard_id);
    if (entry.is_aggregate() && !layout_.range_of(result.shard_id)) {
      unplaced.push_back(index);
    } else {
      note_stored(attempt, entry, result);
    }
  }
  if (refusal) fail_if_hopeless(attempt, *refusal);
  return unplaced;
}

// An aggregate is packed for one shard. If that has been split meanwhile, or the stream has begun to ignore keys, the
// aggregate is stored in a shard that does not fit all its keys, and Java KCL drops it. Readers that do deliver it read
// that shard side by side with the right one, where a later record could overtake it. So it does not count as stored,
// and all of its records go again before any later record of their keys.
void Writer::note_stored(Attempt& attempt, const PlannedEntry& entry, const kinesis::PutResult& result) {
  const std::span<const PendingPtr> records = attempt.call.records_of(entry);
  const std::optional<kinesis::HashRange> range = layout_.range_of(result.shard_id);
  const bool key_was_ignored = range && !range->contains(entry.routed_by);
  if (key_was_ignored) layout_.note_key_ignored();
  if (entry.is_aggregate()) {
    if (!range) {
      note_unknown_outcome(attempt, entry);
      return put_back(attempt, entry);
    }
    const auto is_astray = [&](const PendingPtr& record) {
      return record->has_key() && !range->contains(record->hash);
    };
    if (key_was_ignored || std::ranges::any_of(records, is_astray)) {
      ++traffic_.aggregates_misrouted;
      entry.lane->pacer.note_failure(runtime_.now(), attempt.sent_at);
      for (const PendingPtr& record : records) record->may_be_stored = true;
      return put_back(attempt, entry);
    }
  }

  --entry.lane->entries_in_flight;
  entry.lane->records_stored += records.size();
  const auto stored_as = std::make_shared<const kinesis::PutResult>(result);
  for (int64_t place = 0; const PendingPtr& record : records) {
    queues_.note_stored(*record);
    attempt.outcomes.push_back({.record = record, .stored_as = stored_as, .sub_sequence_number = place++});
  }
}

void Writer::note_unknown_outcome(const Attempt& attempt, const PlannedEntry& entry) {
  for (const PendingPtr& record : attempt.call.records_of(entry)) {
    record->may_be_stored = true;
    if (!std::exchange(record->is_counted_as_repeated, true)) ++traffic_.records_repeated;
  }
}

void Writer::put_back(const Attempt& attempt, const PlannedEntry& entry) {
  --entry.lane->entries_in_flight;
  for (const PendingPtr& record : attempt.call.records_of(entry)) queues_.put_back(record);
}

// Keys are rotated and policies edited while a producer runs, and IAM takes a moment to agree with itself.
bool Writer::is_worth_retrying(const Error& error) const {
  return aws::is_transient(error) || error.code() == Errc::corrupt_data || error.code() == Errc::no_credentials ||
         (error.code() == Errc::access_denied && has_stored_);
}

Error Writer::out_of_retries(const Error& last) const {
  return {last.code(),
          fmt::format("{}, and retries for {:g} s did not help", last.cause(), to_seconds(options_.retry_time)),
          last.remedy(), last.service_code()};
}

void Writer::note_call_failure(Attempt& attempt, const Error& error) {
  if (is_worth_retrying(error)) throttle_.note_failure(runtime_, attempt.sent_at);
  for (const PlannedEntry& entry : attempt.call.entries) {
    if (leaves_outcome_unknown(error)) note_unknown_outcome(attempt, entry);
    note_entry_failure(attempt, entry, error);
  }
  fail_if_hopeless(attempt, error);
}

void Writer::note_entry_failure(Attempt& attempt, const PlannedEntry& entry, const Error& error) {
  const Instant now = runtime_.now();
  Lane& lane = *entry.lane;
  --lane.entries_in_flight;
  lane.pacer.refund(entry.bytes);
  if (error.code() == Errc::throttled) {
    ++traffic_.entries_throttled;
    ++lane.entries_throttled;
    lane.pacer.note_throttled(now, attempt.sent_at);
  }
  const bool may_retry = is_worth_retrying(error);
  if (may_retry) {
    failures_.note_failure(now, attempt.sent_at);
    lane.failures.note_failure(now, attempt.sent_at);
    last_failure_ = error;
  }

  for (const PendingPtr& record : attempt.call.records_of(entry)) {
    if (record->leads) record->failing_since = std::min(record->failing_since, now);
    if (record->leads && (!may_retry || now - record->failing_since >= options_.retry_time)) {
      fail_chain(attempt, record, error);
    } else {
      queues_.put_back(record);
    }
  }
}

// Only the records at the front are ever tried. Without this, each of the others would wait out a retry time of its
// own.
void Writer::fail_if_hopeless(Attempt& attempt, const Error& last) {
  const bool is_final =
      last.code() == Errc::not_found || (last.code() == Errc::access_denied && !is_worth_retrying(last));
  const bool is_stream_hopeless = is_final || failures_.length() > options_.retry_time;
  for (const std::shared_ptr<Lane>& lane : queues_.lanes()) {
    if (!is_stream_hopeless && lane->failures.length() <= options_.retry_time) continue;
    fail_all(attempt, lane->ready, last);
    lane->failures.end();
  }
  if (!is_stream_hopeless) return;
  fail_all(attempt, queues_.keyless(), last);
  failures_.end();
}

void Writer::fail_all(Attempt& attempt, OldestFirst& ready, const Error& error) {
  while (!ready.empty()) fail_chain(attempt, ready.pop(), error);
}

void Writer::fail_chain(Attempt& attempt, PendingPtr first, const Error& error) {
  if (!attempt.failures || attempt.failures->source != error.what()) {
    const Error plain = is_worth_retrying(error) ? out_of_retries(error) : error;
    const Error unknown(Errc::unavailable, plain.cause() + "; an attempt without a clear answer may have stored it",
                        plain.remedy(), plain.service_code());
    attempt.failures = {error.what(), std::make_shared<const Error>(plain), std::make_shared<const Error>(unknown),
                        std::make_shared<const Error>(failure_behind(plain))};
  }
  const SharedFailures& failures = *attempt.failures;
  for (PendingPtr& record : queues_.remove_chain(std::move(first))) {
    auto failure = record->may_be_stored ? failures.unknown : record->leads ? failures.plain : failures.behind;
    attempt.outcomes.push_back({.record = std::move(record), .failure = std::move(failure)});
  }
}

}  // namespace tailrace::producer
