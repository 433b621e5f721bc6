#include "producer/producer.hpp"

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
// Several calls' worth is gathered, so that other keys can fill the calls that a frequent key needs.
constexpr size_t most_gathered_records = 10'000;
constexpr size_t most_gathered_bytes = size_t{4} << 20;
constexpr Duration longest_gathering = 1s;
constexpr Duration patience = 2min;

size_t size_of(const Entry& entry) { return entry.partition_key.size() + entry.data.size() + bytes_of_framing; }

}  // namespace

Task<> Producer::learn_distribution() {
  described_ = true;
  const Result<StreamSummary> summary = co_await attempt(stream_.describe());
  // A policy that allows only writing is enough. `check_placement` then finds a stream in AUTO mode out.
  if (!summary && summary.error().code() != Errc::access_denied && summary.error().code() != Errc::throttled)
    throw summary.error();
  distributes_by_key_ = !summary || summary->distributes_by_key;
}

Task<> Producer::learn_shards() {
  const std::vector<Shard> listing = co_await list_shards(stream_);
  open_shards_.clear();
  for (const Shard& shard : listing) {
    ranges_[shard.id] = shard.range;
    if (shard.open) open_shards_.insert(shard.range.last);
  }
}

const std::string& Producer::routing_key(const std::string& partition_key) const {
  const auto found = displaced_.find(partition_key);
  return found == displaced_.end() ? partition_key : found->second;
}

std::string Producer::random_key() const { return fmt::format("{:x}", stream_.client().runtime().random()); }

Task<> Producer::add(std::string partition_key, std::string data) {
  const Runtime& runtime = stream_.client().runtime();
  const bool has_key = !partition_key.empty();
  if (!described_ && (has_key || aggregate_)) co_await learn_distribution();
  if (queue_.empty()) gathering_since_ = runtime.now();
  gathered_bytes_ += size_of(queue_.emplace_back(Entry{std::move(partition_key), std::move(data)}, has_key).entry);
  if (queue_.size() >= most_gathered_records || gathered_bytes_ >= most_gathered_bytes ||
      runtime.now() - gathering_since_ >= longest_gathering)
    co_await flush();
}

std::vector<Producer::Parcel> Producer::plan_single_records() {
  std::vector<Parcel> parcels;
  std::unordered_set<std::string_view> keys;
  size_t call_bytes = 0;
  for (auto record = queue_.begin(); record != queue_.end() && parcels.size() < max_entries_per_call; ++record) {
    if (record->has_key && distributes_by_key_ && !keys.insert(record->entry.partition_key).second) {
      // A stream of one shard is read in the order of writing, so there no record passes one that waits.
      if (shards_written_.size() < 2) break;
      continue;
    }
    call_bytes += size_of(record->entry);
    if (call_bytes > target_call_bytes && !parcels.empty()) break;
    if (!record->has_key) record->entry.partition_key = random_key();
    parcels.push_back({record->entry.partition_key, {record}});
  }
  return parcels;
}

std::vector<Producer::Parcel> Producer::plan_aggregates() {
  struct Destination {
    /// The place of the parcel that is filling.
    std::optional<size_t> parcel;
    /// One of its records has to wait for the next call, and so do those that follow.
    bool closed = false;
  };
  std::vector<Parcel> parcels;
  std::map<HashKey, Destination> shards;
  Destination any_shard;
  std::unordered_map<std::string_view, size_t> parcel_of_key;
  size_t call_bytes = 0;
  for (auto record = queue_.begin(); record != queue_.end() && parcels.size() < max_entries_per_call; ++record) {
    Entry& entry = record->entry;
    const std::string& routed_by = routing_key(entry.partition_key);
    const auto shard = record->has_key ? open_shards_.lower_bound(hash_of(routed_by)) : open_shards_.end();
    Destination& destination = shard == open_shards_.end() ? any_shard : shards[*shard];
    if (destination.closed) continue;

    const size_t bytes = size_of(entry);
    const bool fits = destination.parcel && parcels[*destination.parcel].bytes + bytes <= target_aggregate_bytes;
    const size_t place = fits ? *destination.parcel : parcels.size();
    destination.closed =
        record->has_key && parcel_of_key.try_emplace(entry.partition_key, place).first->second != place;
    if (destination.closed) continue;
    call_bytes += bytes;
    if (call_bytes > target_call_bytes && !parcels.empty()) break;

    if (!fits) parcels.push_back({record->has_key ? routed_by : random_key()});
    destination.parcel = place;
    if (!record->has_key) entry.partition_key = parcels[place].outer_key;
    parcels[place].records.push_back(record);
    parcels[place].bytes += bytes;
  }
  return parcels;
}

Task<bool> Producer::check_placement(const Parcel& parcel, const std::string& shard_id) {
  Runtime& runtime = stream_.client().runtime();
  const Instant deadline = runtime.now() + patience;
  for (Backoff backoff(100ms, 2s); !ranges_.contains(shard_id);) {
    if (runtime.now() > deadline) {
      throw Error(Errc::unavailable,
                  fmt::format("stream '{}' stored records in {}, but does not list it", stream_.name(), shard_id),
                  "send the input again once the stream has finished resharding");
    }
    co_await learn_shards();
    if (!ranges_.contains(shard_id)) co_await runtime.sleep(backoff.next(runtime));
  }

  const HashRange range = ranges_.at(shard_id);
  if (!range.contains(hash_of(parcel.outer_key))) {
    // The stream has been switched to AUTO, and Java KCL drops this aggregate.
    distributes_by_key_ = false;
    co_return !parcel.is_aggregate();
  }
  // If the shard was split after the aggregate was packed, some of its keys now belong to the other half. The halves
  // are read side by side, so a later record that went there could overtake this one. It follows it here instead.
  for (const Queue::iterator& record : parcel.records) {
    const std::string& key = record->entry.partition_key;
    if (record->has_key && !range.contains(hash_of(routing_key(key)))) displaced_[key] = parcel.outer_key;
  }
  co_return true;
}

Task<Producer::CallOutcome> Producer::send_one_call() {
  const bool packing = aggregate_ && distributes_by_key_;
  if (packing && ranges_.empty()) co_await learn_shards();
  const std::vector<Parcel> parcels = packing ? plan_aggregates() : plan_single_records();
  std::vector<Entry> entries;
  for (const Parcel& parcel : parcels) {
    std::vector<const Entry*> inner;
    inner.reserve(parcel.records.size());
    for (const Queue::iterator& record : parcel.records) inner.push_back(&record->entry);
    entries.emplace_back(parcel.outer_key,
                         parcel.is_aggregate() ? pack_aggregate(inner, parcel.outer_key) : inner.front()->data);
  }
  const std::vector<PutResult> results = co_await stream_.put_records(entries);

  CallOutcome outcome;
  for (size_t index = 0; index < parcels.size(); ++index) {
    const PutResult& result = results[index];
    if (!result.failure.empty()) {
      outcome.refusal = result.failure;
      continue;
    }
    outcome.stored_any = true;
    shards_written_.insert(result.shard_id);
    if (packing && !co_await check_placement(parcels[index], result.shard_id)) continue;
    for (const Queue::iterator& record : parcels[index].records) queue_.erase(record);
  }
  co_return outcome;
}

Task<> Producer::flush() {
  gathered_bytes_ = 0;
  Runtime& runtime = stream_.client().runtime();
  Backoff backoff(100ms, 2s);
  for (Instant give_up_at = runtime.now() + patience; !queue_.empty();) {
    const CallOutcome outcome = co_await send_one_call();
    if (outcome.stored_any) {
      give_up_at = runtime.now() + patience;
      backoff.reset();
    }
    if (runtime.now() > give_up_at) {
      throw Error(
          Errc::throttled,
          fmt::format("stream '{}' keeps refusing {} records: {}", stream_.name(), queue_.size(), outcome.refusal),
          "add shards, or spread the partition keys");
    }
    if (!outcome.refusal.empty()) co_await runtime.sleep(backoff.next(runtime));
  }
}

}  // namespace tailrace::kinesis
