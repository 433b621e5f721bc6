#include "advisor/replay.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

constexpr int64_t max_heat_slices = 90;

using Seconds = std::vector<std::pair<int64_t, double>>;

Capacity plan_capacity(const Load& load, const Seconds& seconds, int64_t duration, uint32_t new_on_demand_units) {
  const double mean = load.total / static_cast<double>(duration);
  const auto peak = static_cast<uint64_t>(std::ceil(load.peak));
  return {.mean = mean,
          .without_burst = peak,
          .with_burst = std::min(peak, capacity_with_burst(seconds, duration)),
          .on_demand_units_per_hour = mean * 3600,
          .exceeds_new_on_demand_table = peak > new_on_demand_units,
          .exceeds_default_quota = peak > default_table_units};
}

}  // namespace

uint64_t capacity_with_burst(std::span<const std::pair<int64_t, double>> seconds, int64_t duration) {
  const auto runs_dry = [&](uint64_t units) {
    const auto capacity = static_cast<double>(units);
    double bank = capacity * burst_seconds;
    int64_t paid_until = -1;
    for (const int64_t lap : {int64_t{0}, duration}) {
      for (const auto& [second, used] : seconds) {
        const int64_t elapsed = lap + second - std::exchange(paid_until, lap + second);
        bank = std::min(bank + (capacity * static_cast<double>(elapsed - 1)), capacity * burst_seconds);
        bank += capacity - used;
        if (bank < 0) return true;
      }
    }
    return false;
  };
  double total = 0;
  double peak = 0;
  for (const auto& [second, used] : seconds) {
    total += used;
    peak = std::max(peak, used);
  }
  auto low = static_cast<uint64_t>(std::ceil(total / static_cast<double>(duration)));
  auto high = static_cast<uint64_t>(std::ceil(peak));
  while (low < high) {
    const uint64_t middle = std::midpoint(low, high);
    if (runs_dry(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

Replay::Replay(std::vector<Event>& events, size_t key_count, const Rules& rules)
    : rules_(rules), events_(events), starts_(key_count + 1), utilisation_(key_count) {
  if (events.empty()) return;
  if (!std::ranges::is_sorted(events, {}, &Event::time)) std::ranges::sort(events, {}, &Event::time);
  measure_table(events);

  // Size breaks ties so that the order of the file does not decide what is throttled.
  const auto by_key = [](const Event& a, const Event& b) {
    if (a.key != b.key) return a.key < b.key;
    return a.time != b.time ? a.time < b.time : std::tie(a.bytes, a.row) < std::tie(b.bytes, b.row);
  };
  if (!std::ranges::is_sorted(events, by_key)) std::ranges::sort(events, by_key);
  for (const Event& event : events) ++starts_[event.key + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());

  Meter meter(rules);
  Tally all;
  for (uint32_t key = 0; key < key_count; ++key) {
    for (const Event& event : run(key)) meter.offer(event.time, 0, rules.cost(event));
    const Tally tally = meter.take();
    all.merge(tally);
    utilisation_[key] = static_cast<float>(rules.utilisation(tally.peak));
    if (tally.requests > 0) ++totals_.partitions;
    if (rules.utilisation(tally.peak) > 1) ++totals_.partitions_over_ceiling;
  }
  const Demand refused = rules.demand(all);
  totals_.demand.throttled_requests = refused.throttled_requests;
  for (const auto load : {&Demand::writes, &Demand::reads, &Demand::bytes}) {
    (totals_.demand.*load).throttled = (refused.*load).throttled;
  }
}

void Replay::measure_table(std::span<const Event> by_time) {
  Meter meter(rules_);
  std::array<Seconds, 2> seconds;
  int64_t duration = 0;
  for (const Event& event : by_time) {
    const Cost cost = rules_.cost(event);
    meter.offer(event.time, 0, cost);
    if (const int64_t elapsed = event.time - by_time.front().time; elapsed >= duration * rules_.second)
      duration = (elapsed / rules_.second) + 1;
    const int64_t second = duration - 1;
    if (rules_.is_stream) continue;
    Seconds& lane = seconds[event.is_read ? 1 : 0];
    if (lane.empty() || lane.back().first != second) lane.emplace_back(second, 0);
    lane.back().second += static_cast<double>(cost[0]) + (static_cast<double>(cost[1]) / 2);
  }
  totals_.demand = rules_.demand(meter.take());
  if (!seconds[0].empty()) {
    totals_.write_capacity = plan_capacity(totals_.demand.writes, seconds[0], duration, new_on_demand_write_units);
  }
  if (!seconds[1].empty()) {
    totals_.read_capacity = plan_capacity(totals_.demand.reads, seconds[1], duration, new_on_demand_read_units);
  }
}

void Replay::measure_evenness(Distribution& distribution) const {
  std::map<size_t, double> keys_with_requests;
  for (uint32_t key = 0; key < key_count(); ++key) ++keys_with_requests[run(key).size()];
  // The Gini coefficient is twice the area between the diagonal and the Lorenz curve.
  const auto total = static_cast<double>(events_.size());
  double below = 0;
  double area = 0;
  for (const auto& [requests, keys] : keys_with_requests) {
    const double added = static_cast<double>(requests) * keys;
    area += keys * (below + (added / 2));
    below += added;
  }
  distribution.gini = 1 - (2 * area / (total * static_cast<double>(key_count())));
  distribution.busiest_share = static_cast<double>(keys_with_requests.rbegin()->first) / total;
}

Partition Replay::describe_key(uint32_t key, Time start, Time end) const {
  const int64_t span = (end - start).count() + 1;
  const int64_t slices = std::min(max_heat_slices, ((span - 1) / rules_.second) + 1);
  const int64_t slice = (span + slices - 1) / slices;
  Partition partition{.heat = std::vector<double>(static_cast<size_t>(slices))};
  Meter meter(rules_);
  for (const Event& event : run(key)) {
    double& heat = partition.heat[static_cast<size_t>((event.time - start.time_since_epoch().count()) / slice)];
    heat = std::max(heat, rules_.utilisation(meter.offer(event.time, 0, rules_.cost(event))));
  }
  const Tally tally = meter.take();
  partition.demand = rules_.demand(tally);
  partition.utilisation = rules_.utilisation(tally.peak);
  partition.suggested_shards = shards_needed(partition.utilisation, rules_.target_utilisation);
  return partition;
}

Distribution Replay::describe(uint32_t top, Time start, Time end,
                              const std::function<std::string_view(uint32_t)>& key_bytes,
                              const std::function<std::vector<std::string>(uint32_t)>& key_text) {
  Distribution distribution = totals_;
  if (events_.empty()) return distribution;
  measure_evenness(distribution);
  std::vector<uint32_t> hottest(std::min<size_t>(top, totals_.partitions));
  std::ranges::partial_sort_copy(std::views::iota(0U, static_cast<uint32_t>(key_count())), hottest,
                                 [&](uint32_t a, uint32_t b) {
                                   if (utilisation_[a] != utilisation_[b]) return utilisation_[a] > utilisation_[b];
                                   if (run(a).size() != run(b).size()) return run(a).size() > run(b).size();
                                   return key_bytes(a) < key_bytes(b);
                                 });
  hottest_key_ = hottest.front();
  for (const uint32_t key : hottest) {
    distribution.hot_partitions.push_back(describe_key(key, start, end));
    distribution.hot_partitions.back().key = key_text(key);
  }
  return distribution;
}

}  // namespace tailrace::keys
