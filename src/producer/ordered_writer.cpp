#include "producer/ordered_writer.hpp"

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include "base/runtime/backoff.hpp"
#include "source/kinesis/aggregate.hpp"

namespace tailrace::kinesis {
namespace {

constexpr size_t max_entries_per_call = 500;
// A shard takes this much a second, so larger calls would mostly be throttled.
constexpr size_t target_call_bytes = size_t{1} << 20;
// The KPL's default.
constexpr size_t target_aggregate_bytes = size_t{50} << 10;
constexpr size_t bytes_of_framing = 10;
// Several calls' worth is queued, so that other keys can fill the calls that a frequent key needs.
constexpr size_t max_queued_records = 10'000;
constexpr size_t max_queued_bytes = size_t{4} << 20;
constexpr Duration max_time_in_queue = 1s;
constexpr Duration max_time_without_progress = 2min;

size_t size_of(const Entry& entry) { return entry.partition_key.size() + entry.data.size() + bytes_of_framing; }

}  // namespace

Task<> OrderedWriter::learn_distribution() {
  const Result<StreamSummary> summary = co_await attempt(stream_.describe());
  // A policy that allows only writing is enough. If the stream is then in AUTO mode, `check_placement` notices.
  if (!summary && summary.error().code() != Errc::access_denied && summary.error().code() != Errc::throttled)
    throw summary.error();
  described_ = true;
  distributes_by_key_ = !summary || summary->distributes_by_key;
}

Task<> OrderedWriter::learn_shards() {
  const std::vector<Shard> listing = co_await list_shards(stream_);
  open_shards_.clear();
  for (const Shard& shard : listing) {
    ranges_[shard.id] = shard.range;
    if (shard.open) open_shards_.insert(shard.range.last);
  }
}

const std::string& OrderedWriter::routing_key(const std::string& partition_key) const {
  const auto found = displaced_keys_.find(partition_key);
  return found == displaced_keys_.end() ? partition_key : found->second;
}

std::string OrderedWriter::random_key() const { return fmt::format("{:x}", runtime_.random()); }

void OrderedWriter::add(std::string partition_key, std::string data) {
  const bool has_key = !partition_key.empty();
  if (queue_.empty()) queued_since_ = runtime_.now();
  queued_bytes_ += size_of(queue_.emplace_back(Entry{std::move(partition_key), std::move(data)}, has_key).entry);
}

bool OrderedWriter::is_flush_due() const {
  return queue_.size() >= max_queued_records || queued_bytes_ >= max_queued_bytes ||
         runtime_.now() - queued_since_ >= max_time_in_queue;
}

std::vector<OrderedWriter::PlannedEntry> OrderedWriter::plan_single_records() {
  std::vector<PlannedEntry> plan;
  std::unordered_set<std::string_view> keys;
  size_t call_bytes = 0;
  for (auto record = queue_.begin(); record != queue_.end() && plan.size() < max_entries_per_call; ++record) {
    if (record->has_key && distributes_by_key_ && !keys.insert(record->entry.partition_key).second) {
      // A stream of one shard is read in the order of writing, so there no record passes one that waits.
      if (shards_written_.size() < 2) break;
      continue;
    }
    call_bytes += size_of(record->entry);
    if (call_bytes > target_call_bytes && !plan.empty()) break;
    if (!record->has_key) record->entry.partition_key = random_key();
    plan.push_back({record->entry.partition_key, {record}});
  }
  return plan;
}

std::vector<OrderedWriter::PlannedEntry> OrderedWriter::plan_aggregates() {
  struct Destination {
    /// The place in the plan of the aggregate that is being filled.
    std::optional<size_t> filling;
    /// One of its records has to wait for the next call, and so do those that follow.
    bool closed = false;
  };
  std::vector<PlannedEntry> plan;
  std::map<HashKey, Destination> shards;
  Destination any_shard;
  std::unordered_map<std::string_view, size_t> entry_of_key;
  size_t call_bytes = 0;
  for (auto record = queue_.begin(); record != queue_.end() && plan.size() < max_entries_per_call; ++record) {
    Entry& entry = record->entry;
    const std::string& routed_by = routing_key(entry.partition_key);
    const auto shard = record->has_key ? open_shards_.lower_bound(hash_of(routed_by)) : open_shards_.end();
    Destination& destination = shard == open_shards_.end() ? any_shard : shards[*shard];
    if (destination.closed) continue;

    const size_t bytes = size_of(entry);
    const bool fits = destination.filling && plan[*destination.filling].bytes + bytes <= target_aggregate_bytes;
    const size_t place = fits ? *destination.filling : plan.size();
    destination.closed = record->has_key && entry_of_key.try_emplace(entry.partition_key, place).first->second != place;
    if (destination.closed) continue;
    call_bytes += bytes;
    if (call_bytes > target_call_bytes && !plan.empty()) break;

    if (!fits) plan.push_back({record->has_key ? routed_by : random_key()});
    destination.filling = place;
    if (!record->has_key) entry.partition_key = plan[place].outer_key;
    plan[place].records.push_back(record);
    plan[place].bytes += bytes;
  }
  return plan;
}

Task<OrderedWriter::Placement> OrderedWriter::check_placement(const PlannedEntry& planned,
                                                              const std::string& shard_id) {
  const Instant deadline = runtime_.now() + max_time_without_progress;
  for (Backoff backoff(100ms, 2s); !ranges_.contains(shard_id);) {
    if (runtime_.now() > deadline) {
      throw Error(Errc::unavailable,
                  fmt::format("stream '{}' stored records in {}, but does not list it", stream_.name(), shard_id),
                  "send the input again once the stream has finished resharding");
    }
    co_await learn_shards();
    if (!ranges_.contains(shard_id)) co_await runtime_.sleep(backoff.next(runtime_));
  }

  const HashRange range = ranges_.at(shard_id);
  if (!range.contains(hash_of(planned.outer_key))) {
    // The stream is in AUTO mode after all. Java KCL drops an aggregate whose keys are outside its shard's range.
    distributes_by_key_ = false;
    co_return planned.is_aggregate() ? Placement::dropped_by_java : Placement::as_planned;
  }
  // If the shard was split after the aggregate was packed, some of its keys now belong to the other half. The halves
  // are read side by side, so a later record that went there could overtake this one. It follows it here instead.
  for (const Queue::iterator& record : planned.records) {
    const std::string& key = record->entry.partition_key;
    if (record->has_key && !range.contains(hash_of(routing_key(key)))) displaced_keys_[key] = planned.outer_key;
  }
  co_return Placement::as_planned;
}

Task<OrderedWriter::CallOutcome> OrderedWriter::send_one_call() {
  if (!described_ && (aggregate_ || std::ranges::any_of(queue_, &QueuedRecord::has_key))) co_await learn_distribution();
  const bool packing = aggregate_ && distributes_by_key_;
  if (packing && ranges_.empty()) co_await learn_shards();
  const std::vector<PlannedEntry> plan = packing ? plan_aggregates() : plan_single_records();
  std::vector<Entry> entries;
  for (const PlannedEntry& planned : plan) {
    std::vector<const Entry*> inner;
    inner.reserve(planned.records.size());
    for (const Queue::iterator& record : planned.records) inner.push_back(&record->entry);
    entries.emplace_back(planned.outer_key,
                         planned.is_aggregate() ? pack_aggregate(inner, planned.outer_key) : inner.front()->data);
  }
  const std::vector<PutResult> results = co_await stream_.put_records(entries);

  CallOutcome outcome;
  for (size_t index = 0; index < plan.size(); ++index) {
    const PutResult& result = results[index];
    if (!result.failure.empty()) {
      outcome.refusal = result.failure;
      continue;
    }
    outcome.stored_any = true;
    shards_written_.insert(result.shard_id);
    // The records of an aggregate that Java would drop stay in the queue, and are sent again singly.
    if (packing && co_await check_placement(plan[index], result.shard_id) == Placement::dropped_by_java) continue;
    for (const Queue::iterator& record : plan[index].records) queue_.erase(record);
  }
  co_return outcome;
}

Task<> OrderedWriter::flush() {
  queued_bytes_ = 0;
  Backoff backoff(100ms, 2s);
  for (Instant give_up_at = runtime_.now() + max_time_without_progress; !queue_.empty();) {
    const CallOutcome outcome = co_await send_one_call();
    if (outcome.stored_any) {
      give_up_at = runtime_.now() + max_time_without_progress;
      backoff.reset();
    }
    if (runtime_.now() > give_up_at) {
      throw Error(
          Errc::throttled,
          fmt::format("stream '{}' keeps refusing {} records: {}", stream_.name(), queue_.size(), outcome.refusal),
          "add shards, or spread the partition keys");
    }
    if (!outcome.refusal.empty()) co_await runtime_.sleep(backoff.next(runtime_));
  }
}

}  // namespace tailrace::kinesis
