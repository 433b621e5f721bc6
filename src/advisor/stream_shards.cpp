#include "advisor/stream_shards.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/ranges.h>

#include "advisor/advice/key_parts.hpp"
#include "advisor/replay.hpp"
#include "advisor/report/figures.hpp"
#include "tables/write_shards/rule.hpp"

namespace tailrace::keys {
namespace {

uint32_t shard_of_key(const TargetModel& model, std::string_view key) {
  const auto next =
      std::ranges::upper_bound(model.shards, kinesis::hash_of(key), {}, [](const auto& shard) { return shard.first; });
  return static_cast<uint32_t>(next - model.shards.begin() - 1);
}

/// The requests' keys are the numbers of shards.
Distribution replay_shards(const TargetModel& model, std::span<Request> requests, const ReplayRules& rules) {
  const auto shard_id = [&](uint32_t shard) -> std::string_view { return model.shards[shard].second; };
  return Replay(requests, model.shards.size(), rules, shard_id).distribution;
}

uint32_t shards_for_peak(const Demand& all, const ReplayRules& rules) {
  const double whole = rules.utilisation({static_cast<int64_t>(all.writes.peak), static_cast<int64_t>(all.bytes.peak)});
  return shards_needed(whole, rules.target_utilisation);
}

}  // namespace

Distribution replay_by_shard(const TargetModel& model, Traffic& traffic, const ReplayRules& rules,
                             const Report& report) {
  RequestLog& log = traffic.logs.front();
  std::vector<uint32_t> shard(log.key_count());
  size_t keyless = 0;
  for (uint32_t key = 0; key < shard.size(); ++key) {
    shard[key] = log.key(key).starts_with(Traffic::keyless_prefix)
                     ? static_cast<uint32_t>(keyless++ % model.shards.size())
                     : shard_of_key(model, log.key(key));
  }
  for (Request& request : log.requests) request.key = shard[request.key];
  Distribution shards = replay_shards(model, log.requests, rules);
  shards.name = "shards";
  shards.partition_key = {"shard"};
  if (shards.partitions_over_ceiling == 0) {
    shards.verdict = "No shard is throttled.";
  } else if (report.main.partitions_over_ceiling > 0) {
    shards.verdict = "Splitting the stream's shards would not be enough: one key alone is over a shard's limit.";
  } else {
    shards.verdict = fmt::format(
        "Split the hot shards: no single key is over the limit. Spread evenly, the whole stream's peak needs {}.",
        shards_for_peak(shards.demand, rules));
  }
  return shards;
}

std::optional<std::string> resharding_after(const KeyChange& change, const TargetModel& model, const Traffic& traffic,
                                            const ReplayRules& rules, const Report& report) {
  if (const uint32_t needed = shards_for_peak(report.main.demand, rules); needed > model.shards.size()) {
    return fmt::format(
        "Give the stream at least {}, in place of {}. New keys can still share one, so check it again then.",
        counted(needed, "shard"), model.shards.size());
  }
  // Only a shard's number is known well enough to spell the new key.
  if (change.kind != Candidate::Kind::calculated_shard)
    return "New keys can share a shard, so check the stream again then.";
  const RequestLog& log = traffic.logs.front();
  const KeyParts parts(model, change, rules);
  std::vector<Request> requests(std::from_range, log.requests);
  std::unordered_map<uint32_t, uint32_t> shard_of_part;  // Of the latest key. The requests are in the order of those.
  uint32_t latest = 0;
  for (Request& request : requests) {
    if (std::exchange(latest, request.key) != request.key) shard_of_part.clear();
    const uint32_t part = parts.part_of(request);
    const auto [known, is_new] = shard_of_part.try_emplace(part);
    if (is_new) known->second = shard_of_key(model, write_shards::key_with_shard(log.key(request.key), part));
    request.key = known->second;
  }
  std::vector<std::string> hot;
  for (const Partition& shard : replay_shards(model, requests, rules).hot_partitions) {
    if (shard.utilisation > 1) hot.push_back(shard.key.front());
  }
  if (hot.empty()) return std::nullopt;
  return fmt::format("Split {}, which several of the new keys would share, or spread the keys wider.",
                     fmt::join(hot, ", "));
}

}  // namespace tailrace::keys
