#include "advisor/meter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "tables/rows/capacity.hpp"

namespace tailrace::keys {

void Tally::merge(const Tally& other) {
  for (size_t lane = 0; lane < peak.size(); ++lane) {
    if (other.peak[lane] > peak[lane]) {
      peak[lane] = other.peak[lane];
      peak_at[lane] = other.peak_at[lane];
    }
    total[lane] += other.total[lane];
    throttled[lane] += other.throttled[lane];
  }
  requests += other.requests;
  throttled_requests += other.throttled_requests;
}

Rules::Rules(Service service, const Options& options)
    : is_stream(service == Service::kinesis),
      eventual_reads(options.eventual_reads),
      target_utilisation(options.target_utilisation),
      second(std::llround(options.speedup * 1e6)),
      ceiling{options.write_ceiling.value_or(is_stream ? shard_records : partition_write_units),
              is_stream ? shard_bytes : 2 * int64_t{options.read_ceiling.value_or(partition_read_units)}} {}

Cost Rules::cost(const Event& event, uint64_t added_bytes, uint64_t read_parts) const {
  const uint64_t bytes = (event.is_read && event.bytes == 0 ? unstated_read_bytes : event.bytes) + added_bytes;
  if (is_stream) return {1, static_cast<int64_t>(bytes)};
  if (!event.is_read) return {static_cast<int64_t>(write_units(bytes) + event.extra_units), 0};
  return {0, static_cast<int64_t>(read_units(divide_up(bytes, read_parts))) * (eventual_reads ? 1 : 2)};
}

double Rules::utilisation(const Cost& load) const {
  return std::max(static_cast<double>(load[0]) / static_cast<double>(ceiling[0]),
                  static_cast<double>(load[1]) / static_cast<double>(ceiling[1]));
}

Demand Rules::demand(const Tally& tally) const {
  const auto load = [&](size_t lane, double scale) {
    return Load{.peak = static_cast<double>(tally.peak[lane]) * scale,
                .peak_at = Time(std::chrono::microseconds(tally.peak_at[lane])),
                .total = static_cast<double>(tally.total[lane]) * scale,
                .throttled = static_cast<double>(tally.throttled[lane]) * scale};
  };
  Demand demand{.writes = load(0, 1), .requests = tally.requests, .throttled_requests = tally.throttled_requests};
  (is_stream ? demand.bytes : demand.reads) = load(1, is_stream ? 1 : 0.5);
  return demand;
}

Meter::Window& Meter::window(uint32_t partition) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const size_t mask = windows_.size() - 1;
  size_t position = ((partition * golden_ratio) >> 32) & mask;
  while (windows_[position].used && windows_[position].partition != partition) position = (position + 1) & mask;
  Window& found = windows_[position];
  if (!std::exchange(found.used, true)) ++used_;
  found.partition = partition;
  return found;
}

void Meter::drop_idle_windows() {
  std::vector<Window> busy = std::move(windows_);
  std::erase_if(busy, [](const Window& each) { return each.offered == Cost{}; });
  windows_.assign(std::bit_ceil(64 + (4 * busy.size())), {});
  used_ = 0;
  for (const Window& each : busy) window(each.partition) = each;
}

void Meter::expire_oldest() {
  const Pending& oldest = pending_.front();
  Window& load = window(oldest.partition);
  for (size_t lane = 0; lane < oldest.cost.size(); ++lane) {
    load.offered[lane] -= oldest.cost[lane];
    if (oldest.admitted) load.admitted[lane] -= oldest.cost[lane];
  }
  pending_.pop_front();
}

Cost Meter::offer(int64_t time, uint32_t partition, Cost cost) {
  while (!pending_.empty() && time - pending_.front().time >= second_) expire_oldest();
  if (2 * used_ >= windows_.size()) drop_idle_windows();
  Window& load = window(partition);
  // A request that is larger than the ceiling passes if it is alone.
  const auto fits = [&](size_t lane) {
    return cost[lane] == 0 || load.admitted[lane] == 0 || load.admitted[lane] + cost[lane] <= ceiling_[lane];
  };
  const bool admitted = fits(0) && fits(1);
  for (size_t lane = 0; lane < cost.size(); ++lane) {
    load.offered[lane] += cost[lane];
    (admitted ? load.admitted : tally_.throttled)[lane] += cost[lane];
    tally_.total[lane] += cost[lane];
    if (load.offered[lane] > tally_.peak[lane]) {
      tally_.peak[lane] = load.offered[lane];
      tally_.peak_at[lane] = time;
    }
  }
  ++tally_.requests;
  if (!admitted) ++tally_.throttled_requests;
  pending_.emplace_back(time, cost, partition, admitted);
  return load.offered;
}

Tally Meter::take() {
  while (!pending_.empty()) expire_oldest();
  return std::exchange(tally_, {});
}

}  // namespace tailrace::keys
