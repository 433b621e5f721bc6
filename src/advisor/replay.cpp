#include "advisor/replay.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "advisor/request_order.hpp"
#include "tables/rows/capacity.hpp"

namespace tailrace::keys {
namespace {

constexpr int64_t max_heat_slices = 90;

/// The number of each second that has requests, and their units.
using Seconds = std::vector<std::pair<int64_t, double>>;

std::optional<Capacity> plan_capacity(const Load& load, const Seconds& seconds, int64_t duration,
                                      uint32_t new_on_demand_units) {
  if (seconds.empty()) return std::nullopt;
  const double mean = load.total / static_cast<double>(duration);
  const auto peak = static_cast<uint64_t>(std::ceil(load.peak));
  return Capacity{.mean = mean,
                  .without_burst = peak,
                  .with_burst = std::min(peak, capacity_with_burst(seconds, duration)),
                  .on_demand_units_per_hour = mean * 3600,
                  .exceeds_new_on_demand_table = peak > new_on_demand_units,
                  .exceeds_default_quota = peak > default_table_units};
}

}  // namespace

// It is twice the area between the diagonal and the Lorenz curve.
double gini_coefficient(const std::map<uint64_t, double>& partitions_with_amount) {
  double partitions = 0;
  double below = 0;
  double area = 0;
  for (const auto& [amount, count] : partitions_with_amount) {
    const double added = static_cast<double>(amount) * count;
    area += count * (below + (added / 2));
    below += added;
    partitions += count;
  }
  return below == 0 ? 0 : 1 - (2 * area / (below * partitions));
}

uint64_t capacity_with_burst(std::span<const std::pair<int64_t, double>> seconds, int64_t duration) {
  const auto exhausts_bank = [&](uint64_t units) {
    const auto capacity = static_cast<double>(units);
    double bank = capacity * burst_seconds;
    int64_t paid_until = -1;
    for (const int64_t repetition : {int64_t{0}, duration}) {
      for (const auto& [second, used] : seconds) {
        const int64_t elapsed = repetition + second - std::exchange(paid_until, repetition + second);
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
  // It is no less than the mean, and the peak is always enough.
  const auto least = static_cast<uint64_t>(std::ceil(total / static_cast<double>(duration)));
  const auto most = std::max(least, static_cast<uint64_t>(std::ceil(peak)));
  return *std::ranges::partition_point(std::views::iota(least, most + 1), exhausts_bank);
}

Replay::Replay(std::span<Request> requests, size_t key_count, const ReplayRules& rules, const KeyBytes& key_bytes)
    : rules_(rules), requests_(requests) {
  sort_by_time(requests);
  if (!requests.empty()) measure_table(requests);
  starts_ = sort_by_key(requests, key_count);
  utilisation_.resize(key_count);
  if (requests.empty()) return;

  LoadMeter meter(rules);
  MeasuredLoad all;
  for (uint32_t key = 0; key < key_count; ++key) {
    const MeasuredLoad measured = meter.measure(requests_of(key));
    all.merge(measured);
    utilisation_[key] = static_cast<float>(rules.utilisation(measured.peak));
    if (measured.requests > 0) ++distribution.partitions;
    if (rules.utilisation(measured.peak) > 1) ++distribution.partitions_over_ceiling;
  }
  // Totals and peaks are the whole table's, but only partitions throttle.
  const Demand refused = rules.demand(all);
  distribution.demand.throttled_requests = refused.throttled_requests;
  for (const auto load : {&Demand::writes, &Demand::reads, &Demand::bytes}) {
    (distribution.demand.*load).throttled = (refused.*load).throttled;
  }
  measure_evenness();

  const auto is_hotter = [&](uint32_t a, uint32_t b) {
    if (utilisation_[a] != utilisation_[b]) return utilisation_[a] > utilisation_[b];
    if (requests_of(a).size() != requests_of(b).size()) return requests_of(a).size() > requests_of(b).size();
    return key_bytes(a) < key_bytes(b);
  };
  std::vector<uint32_t> hottest(std::min<size_t>(rules.top, distribution.partitions));
  std::ranges::partial_sort_copy(std::views::iota(0U, static_cast<uint32_t>(key_count)), hottest, is_hotter);
  hottest_key = hottest.front();
  for (const uint32_t key : hottest) distribution.hot_partitions.push_back(describe_key(key, key_bytes(key)));
}

void Replay::measure_table(Requests by_time) {
  std::array<Seconds, 2> seconds;
  int64_t duration = 0;
  const auto add_to_its_second = [&](const Request& request, Cost /*last_second*/) {
    const Cost cost = rules_.cost(request);
    if (const int64_t elapsed = request.time - by_time.front().time; elapsed >= duration * rules_.second)
      duration = (elapsed / rules_.second) + 1;
    const int64_t second = duration - 1;
    if (rules_.is_stream) return;
    Seconds& units = seconds[request.is_read ? 1 : 0];
    if (units.empty() || units.back().first != second) units.emplace_back(second, 0);
    units.back().second += static_cast<double>(cost[0]) + (static_cast<double>(cost[1]) / 2);
  };
  distribution.demand = rules_.demand(LoadMeter(rules_).measure(by_time, add_to_its_second));
  const Demand& demand = distribution.demand;
  distribution.write_capacity = plan_capacity(demand.writes, seconds[0], duration, new_on_demand_write_units);
  distribution.read_capacity = plan_capacity(demand.reads, seconds[1], duration, new_on_demand_read_units);
}

void Replay::measure_evenness() {
  std::map<uint64_t, double> keys_with_requests;
  for (uint32_t key = 0; key < key_count(); ++key) {
    // An idle shard is part of a stream's unevenness. A table's idle key was seen only in an item's old image.
    if (rules_.is_stream || !requests_of(key).empty()) ++keys_with_requests[requests_of(key).size()];
  }
  distribution.gini = gini_coefficient(keys_with_requests);
  distribution.busiest_share =
      static_cast<double>(keys_with_requests.rbegin()->first) / static_cast<double>(requests_.size());
}

Partition Replay::describe_key(uint32_t key, std::string_view bytes) const {
  const int64_t span = (rules_.end - rules_.start).count() + 1;
  const int64_t slices = std::min(max_heat_slices, ((span - 1) / rules_.second) + 1);
  const int64_t slice = (span + slices - 1) / slices;
  Partition partition{.key = {std::string(bytes)}, .heat = std::vector<double>(static_cast<size_t>(slices))};
  const auto add_to_heat = [&](const Request& request, Cost last_second) {
    double& heat =
        partition.heat[static_cast<size_t>((request.time - rules_.start.time_since_epoch().count()) / slice)];
    heat = std::max(heat, rules_.utilisation(last_second));
  };
  const MeasuredLoad measured = LoadMeter(rules_).measure(requests_of(key), add_to_heat);
  partition.demand = rules_.demand(measured);
  partition.utilisation = rules_.utilisation(measured.peak);
  partition.suggested_shards = shards_needed(partition.utilisation, rules_.target_utilisation);
  return partition;
}

}  // namespace tailrace::keys
