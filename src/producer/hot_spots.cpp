#include "producer/hot_spots.hpp"

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tailrace::producer {
namespace {

constexpr Duration hot_after = 1s;
constexpr size_t fewest_records_of_hot_key = 10;
/// A hot key has at least one in this many of the waiting records, which also bounds the list.
constexpr size_t most_hot_keys = 10;
constexpr size_t most_shards_named = 3;

std::chrono::milliseconds age_of(const Pending& record, Instant now) {
  return std::chrono::floor<std::chrono::milliseconds>(now - record.queued_at);
}

std::string describe_hot_shards(const ProducerSnapshot& snapshot) {
  const auto hot = snapshot.shards | std::views::filter(&ProducerShard::hot) |
                   std::views::transform(&ProducerShard::shard_id) | std::ranges::to<std::vector>();
  if (hot.empty()) return {};
  const std::string_view packing = snapshot.aggregating ? "" : ", or aggregate small records";
  if (hot.size() == snapshot.shards.size())
    return fmt::format("stream '{}' is at its write limit, and records wait; add shards{}", snapshot.stream, packing);
  return fmt::format("in stream '{}', records wait for the write limit of {}{}; split {} or spread the keys{}",
                     snapshot.stream, fmt::join(hot | std::views::take(most_shards_named), ", "),
                     hot.size() > most_shards_named ? fmt::format(" and {} more", hot.size() - most_shards_named) : "",
                     hot.size() == 1 ? "it" : "them", packing);
}

}  // namespace

void describe_queues(const Queues& queues, Instant now, ProducerSnapshot& snapshot) {
  const auto& lanes = queues.lanes();
  for (const std::shared_ptr<Lane>& lane : lanes) {
    // In a stream that ignores keys there are no chains, and every record is ready.
    const bool is_unchained = queues.chains().empty() && !lane->ready.empty();
    snapshot.shards.push_back({.shard_id = lane->shard_id,
                               .records_waiting = is_unchained ? lane->ready.size() : 0,
                               .delay = is_unchained ? age_of(lane->ready.top(), now) : 0ms,
                               .share = lane->pacer.share(now),
                               .records_stored = lane->records_stored,
                               .entries_throttled = lane->entries_throttled});
  }

  size_t chained = 0;
  for (const auto& [hash, chain] : queues.chains()) chained += chain.length;
  for (const auto& [hash, chain] : queues.chains()) {
    ProducerShard& shard = snapshot.shards[queues.lane_index_of(hash)];
    const std::chrono::milliseconds delay = age_of(*chain.head, now);
    shard.records_waiting += chain.length;
    shard.delay = std::max(shard.delay, delay);
    if (delay >= hot_after && chain.length >= fewest_records_of_hot_key && chain.length * most_hot_keys >= chained)
      snapshot.hot_keys.emplace_back(std::string(chain.head->key()), shard.shard_id, chain.length, delay);
  }
  std::ranges::sort(snapshot.hot_keys, std::greater(), &HotKey::records_waiting);

  const Duration keyless_delay = queues.keyless().empty() ? 0ms : age_of(queues.keyless().top(), now);
  for (auto [shard, lane] : std::views::zip(snapshot.shards, lanes))
    shard.hot = lane->pacer.is_at_limit(now) && std::max<Duration>(shard.delay, keyless_delay) >= hot_after;
}

std::string describe_hot_spots(const ProducerSnapshot& snapshot) {
  if (snapshot.hot_keys.empty()) return describe_hot_shards(snapshot);
  const HotKey& hottest = snapshot.hot_keys.front();
  return fmt::format("in stream '{}', the key '{}'{} is hot: {} of its records wait, the oldest for {:.1f} s; {}",
                     snapshot.stream, hottest.key, hottest.shard_id.empty() ? "" : " of " + hottest.shard_id,
                     hottest.records_waiting, to_seconds(hottest.delay),
                     snapshot.aggregating ? "spread its records over more keys"
                                          : "a key sends one record at a time, so aggregate or use more keys");
}

}  // namespace tailrace::producer
