#include "kinesis/producer.hpp"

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

void Producer::enqueue(const std::string& partition_key, Aggregate& aggregate) {
  std::vector<std::string> payloads = std::exchange(aggregate, {}).payloads;
  if (payloads.empty()) return;
  std::string key = partition_key.empty() ? fmt::format("{:x}", stream_.client().runtime().random()) : partition_key;
  std::string data = payloads.size() == 1 ? std::move(payloads.front()) : make_aggregate(key, payloads);
  queue_.push_back({std::move(key), std::move(data)});
}

Task<> Producer::add(std::string partition_key, std::string data) {
  const size_t bytes = data.size() + bytes_of_framing;
  if (gathered_bytes_ + bytes + partition_key.size() > target_call_bytes) co_await flush();
  gathered_bytes_ += bytes + partition_key.size();

  Aggregate& open = open_aggregates_[partition_key];
  if (!aggregate_ || open.bytes + bytes > target_aggregate_bytes) enqueue(partition_key, open);
  open.payloads.push_back(std::move(data));
  open.bytes += bytes;
  if (queue_.size() + open_aggregates_.size() == max_entries_per_call) co_await flush();
}

Task<> Producer::flush() {
  for (auto& [key, aggregate] : open_aggregates_) enqueue(key, aggregate);
  open_aggregates_.clear();
  gathered_bytes_ = 0;
  return send(std::exchange(queue_, {}));
}

Task<> Producer::send(std::vector<Entry> entries) {
  Runtime& runtime = stream_.client().runtime();
  Backoff backoff(100ms, 2s);
  Instant give_up_at = runtime.now() + patience;
  while (!entries.empty()) {
    const std::vector<std::string> failures = co_await stream_.put_records(entries);
    std::vector<Entry> failed;
    std::string reason;
    for (size_t index = 0; index < entries.size(); ++index) {
      if (failures[index].empty()) continue;
      failed.push_back(std::move(entries[index]));
      reason = failures[index];
    }
    if (failed.size() < entries.size()) give_up_at = runtime.now() + patience;
    if (runtime.now() > give_up_at) {
      throw Error(Errc::throttled,
                  fmt::format("stream '{}' keeps refusing {} records: {}", stream_.name(), failed.size(), reason),
                  "add shards, or spread the partition keys");
    }
    entries = std::move(failed);
    if (!entries.empty()) co_await runtime.sleep(backoff.next(runtime));
  }
}

}  // namespace tailrace::kinesis
