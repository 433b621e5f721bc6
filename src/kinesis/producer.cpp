#include "kinesis/producer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "kinesis/aggregate.hpp"
#include "runtime/backoff.hpp"

namespace tailrace::kinesis {
namespace {

constexpr size_t max_entries_per_call = 500;
// A shard takes this much a second, so larger calls would mostly be throttled.
constexpr size_t target_call_bytes = size_t{1} << 20;
// The KPL's default.
constexpr size_t target_aggregate_bytes = size_t{50} << 10;
constexpr size_t bytes_of_framing = 8;
constexpr Duration patience = 2min;

}  // namespace

Task<> Producer::learn_shards() {
  const std::vector<Shard> listing = co_await stream_.list_shards();
  open_shards_.clear();
  for (const Shard& shard : listing) {
    ranges_[shard.id] = shard.range;
    if (shard.open) open_shards_[shard.range.last] = shard.id;
  }
}

Producer::Parcel& Producer::parcel_for(const std::string& partition_key, size_t bytes) {
  if (!aggregate_) return queue_.emplace_back();
  const auto shard = partition_key.empty() ? open_shards_.end() : open_shards_.lower_bound(hash_of(partition_key));
  const auto [place, is_new] = filling_.try_emplace(shard == open_shards_.end() ? "" : shard->second);
  if (!is_new && queue_[place->second].bytes + bytes <= target_aggregate_bytes) return queue_[place->second];
  place->second = queue_.size();
  return queue_.emplace_back();
}

Task<> Producer::add(std::string partition_key, std::string data) {
  const size_t bytes = partition_key.size() + data.size() + bytes_of_framing;
  if (gathered_bytes_ + bytes > target_call_bytes || queue_.size() == max_entries_per_call) co_await flush();
  if (aggregate_ && ranges_.empty()) co_await learn_shards();

  Parcel& parcel = parcel_for(partition_key, bytes);
  if (partition_key.empty()) {
    partition_key = parcel.entries.empty() ? fmt::format("{:x}", stream_.client().runtime().random())
                                           : parcel.entries.front().partition_key;
  }
  parcel.entries.emplace_back(std::move(partition_key), std::move(data));
  parcel.bytes += bytes;
  gathered_bytes_ += bytes;
}

bool Producer::fits(const Parcel& parcel, const std::string& shard_id) const {
  const auto range = ranges_.find(shard_id);
  return std::ranges::all_of(parcel.entries, [&](const Entry& entry) {
    return entry.partition_key == parcel.entries.front().partition_key ||
           (range != ranges_.end() && range->second.contains(hash_of(entry.partition_key)));
  });
}

Task<std::string> Producer::send_one_call() {
  std::vector<Parcel> parcels;
  std::vector<Entry> entries;
  for (; !queue_.empty() && parcels.size() < max_entries_per_call; queue_.pop_front()) {
    const std::vector<Entry>& inner = parcels.emplace_back(std::move(queue_.front())).entries;
    entries.emplace_back(inner.front().partition_key, inner.size() == 1 ? inner.front().data : make_aggregate(inner));
  }
  const std::vector<PutResult> results = co_await stream_.put_records(entries);
  const auto stored = [](const PutResult& result) { return result.failure.empty(); };
  const auto in_new_shard = [&](const PutResult& result) {
    return stored(result) && !ranges_.contains(result.shard_id);
  };
  if (aggregate_ && std::ranges::any_of(results, in_new_shard)) co_await learn_shards();

  std::vector<Parcel> again;
  for (size_t index = 0; index < parcels.size(); ++index) {
    if (!stored(results[index])) {
      again.push_back(std::move(parcels[index]));
    } else if (!fits(parcels[index], results[index].shard_id)) {
      // The shard was split meanwhile, so consumers will drop this aggregate. Alone, a record fits wherever it lands.
      for (Entry& entry : parcels[index].entries) again.emplace_back().entries.push_back(std::move(entry));
    }
  }
  queue_.insert(queue_.begin(), std::move_iterator(again.begin()), std::move_iterator(again.end()));
  co_return std::ranges::any_of(results, stored) ? "" : results.front().failure;
}

Task<> Producer::flush() {
  filling_.clear();
  gathered_bytes_ = 0;
  Runtime& runtime = stream_.client().runtime();
  Backoff backoff(100ms, 2s);
  for (Instant give_up_at = runtime.now() + patience; !queue_.empty();) {
    const std::string refusal = co_await send_one_call();
    if (refusal.empty()) give_up_at = runtime.now() + patience;
    if (runtime.now() > give_up_at) {
      throw Error(Errc::throttled,
                  fmt::format("stream '{}' keeps refusing {} records: {}", stream_.name(), queue_.size(), refusal),
                  "add shards, or spread the partition keys");
    }
    if (!queue_.empty()) co_await runtime.sleep(backoff.next(runtime));
  }
}

}  // namespace tailrace::kinesis
