#include "advisor/load_meter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "tables/rows/capacity.hpp"

namespace tailrace::keys {

uint32_t shards_needed(double utilisation, double target_utilisation) {
  constexpr double rounding_error = 1e-9;  // 2.4 / 0.8 must give 3.
  return static_cast<uint32_t>(std::clamp(std::ceil((utilisation / target_utilisation) - rounding_error), 1.0, 1e9));
}

void MeasuredLoad::merge(const MeasuredLoad& other) {
  for (size_t limit = 0; limit < peak.size(); ++limit) {
    if (other.peak[limit] > peak[limit]) {
      peak[limit] = other.peak[limit];
      peak_at[limit] = other.peak_at[limit];
    }
    total[limit] += other.total[limit];
    throttled[limit] += other.throttled[limit];
  }
  requests += other.requests;
  throttled_requests += other.throttled_requests;
}

ReplayRules::ReplayRules(Service service, const Options& options, const Traffic& traffic)
    : is_stream(service == Service::kinesis),

      target_utilisation(options.target_utilisation),
      top(options.top),
      start(traffic.start),
      end(traffic.end),
      second(std::llround(options.speedup * 1e6)),
      ceiling{options.write_ceiling.value_or(is_stream ? shard_records : partition_write_units),
              is_stream ? shard_bytes : 2 * int64_t{options.read_ceiling.value_or(partition_read_units)}} {}

Cost ReplayRules::cost(const Request& request, uint64_t added_bytes, uint64_t read_parts) const {
  const uint64_t bytes = request.bytes + added_bytes;
  if (is_stream) return {1, static_cast<int64_t>(bytes)};
  const uint64_t factor = request.in_transaction ? 2 : 1;
  if (!request.is_read) return {static_cast<int64_t>((factor * write_units(bytes)) + request.extra_units), 0};
  return {0, static_cast<int64_t>(factor * read_units(divide_up(bytes, read_parts))) * (request.is_eventual ? 1 : 2)};
}

double ReplayRules::utilisation(const Cost& load) const {
  return std::max(static_cast<double>(load[0]) / static_cast<double>(ceiling[0]),
                  static_cast<double>(load[1]) / static_cast<double>(ceiling[1]));
}

Demand ReplayRules::demand(const MeasuredLoad& measured) const {
  const auto load = [&](size_t limit, double scale) {
    return Load{.peak = static_cast<double>(measured.peak[limit]) * scale,
                .peak_at = Time(std::chrono::microseconds(measured.peak_at[limit])),
                .total = static_cast<double>(measured.total[limit]) * scale,
                .throttled = static_cast<double>(measured.throttled[limit]) * scale};
  };
  Demand demand{.writes = load(0, 1), .requests = measured.requests, .throttled_requests = measured.throttled_requests};
  (is_stream ? demand.bytes : demand.reads) = load(1, is_stream ? 1 : 0.5);
  return demand;
}

LoadMeter::PartitionLoad& LoadMeter::load_of(uint32_t partition) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const size_t mask = partitions_.size() - 1;
  size_t position = ((partition * golden_ratio) >> 32) & mask;
  while (partitions_[position].used && partitions_[position].partition != partition) position = (position + 1) & mask;
  PartitionLoad& found = partitions_[position];
  if (!std::exchange(found.used, true)) ++used_;
  found.partition = partition;
  return found;
}

void LoadMeter::drop_idle_partitions() {
  std::vector<PartitionLoad> busy = std::move(partitions_);
  std::erase_if(busy, [](const PartitionLoad& each) { return each.offered == Cost{}; });
  partitions_.assign(std::bit_ceil(64 + (4 * busy.size())), {});
  used_ = 0;
  for (const PartitionLoad& each : busy) load_of(each.partition) = each;
}

void LoadMeter::expire_oldest() {
  const RecentRequest& oldest = last_second_.front();
  PartitionLoad& load = load_of(oldest.partition);
  for (size_t limit = 0; limit < oldest.cost.size(); ++limit) {
    load.offered[limit] -= oldest.cost[limit];
    if (oldest.admitted) load.admitted[limit] -= oldest.cost[limit];
  }
  last_second_.pop_front();
}

Cost LoadMeter::offer(int64_t time, uint32_t partition, Cost cost) {
  while (!last_second_.empty() && time - last_second_.front().time >= second_) expire_oldest();
  if (2 * used_ >= partitions_.size()) drop_idle_partitions();
  PartitionLoad& load = load_of(partition);
  // A request that is larger than the ceiling passes if it is alone.
  const auto fits = [&](size_t limit) {
    return cost[limit] == 0 || load.admitted[limit] == 0 || load.admitted[limit] + cost[limit] <= ceiling_[limit];
  };
  const bool admitted = fits(0) && fits(1);
  for (size_t limit = 0; limit < cost.size(); ++limit) {
    load.offered[limit] += cost[limit];
    (admitted ? load.admitted : measured_.throttled)[limit] += cost[limit];
    measured_.total[limit] += cost[limit];
    if (load.offered[limit] > measured_.peak[limit]) {
      measured_.peak[limit] = load.offered[limit];
      measured_.peak_at[limit] = time;
    }
  }
  ++measured_.requests;
  if (!admitted) ++measured_.throttled_requests;
  last_second_.emplace_back(time, cost, partition, admitted);
  return load.offered;
}

MeasuredLoad LoadMeter::take() {
  while (!last_second_.empty()) expire_oldest();
  return std::exchange(measured_, {});
}

}  // namespace tailrace::keys
