#include "advisor/load_meter.hpp"

#include <algorithm>
#include <cmath>

#include "tables/rows/capacity.hpp"

namespace tailrace::keys {

uint32_t shards_needed(double utilisation, double target_utilisation) {
  constexpr double rounding_error = 1e-9;  // 2.4 / 0.8 must give 3.
  return static_cast<uint32_t>(std::clamp(std::ceil((utilisation / target_utilisation) - rounding_error), 1.0, 1e9));
}

void MeasuredLoad::add(int64_t time, Cost cost, Cost last_second, bool is_throttled) {
  for (size_t limit = 0; limit < cost.size(); ++limit) {
    total[limit] += cost[limit];
    if (is_throttled) throttled[limit] += cost[limit];
    if (last_second[limit] > peak[limit]) {
      peak[limit] = last_second[limit];
      peak_at[limit] = time;
    }
  }
  ++requests;
  if (is_throttled) ++throttled_requests;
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

MeasuredLoad LoadMeter::measure_parts(Requests requests, std::span<const uint32_t> parts, uint32_t part_count,
                                      uint64_t added_bytes) {
  const auto goes_to_every_part = [&](size_t i) { return parts[i] == CandidateColumn::unknown; };
  const auto cost_of = [&](size_t i) {
    return rules_.cost(requests[i], added_bytes, goes_to_every_part(i) ? part_count : 1);
  };
  MeasuredLoad measured;
  MeasuredLoad to_every_part;
  slide_over(
      requests,
      [&](size_t i) {
        const Cost cost = cost_of(i);
        PartitionLoad& load = busy_parts_.load_of(parts[i]);
        const bool is_throttled = !load.try_admit(cost, rules_.ceiling);
        (goes_to_every_part(i) ? to_every_part : measured).add(requests[i].time, cost, load.offered, is_throttled);
        return is_throttled;
      },
      [&](size_t i, bool was_throttled) { busy_parts_.forget(parts[i], cost_of(i), was_throttled); });
  // At worst, the requests that go to every part peak together with those of the busiest part.
  const Cost together = {measured.peak[0] + to_every_part.peak[0], measured.peak[1] + to_every_part.peak[1]};
  measured.merge(to_every_part);
  measured.peak = together;
  return measured;
}

}  // namespace tailrace::keys
