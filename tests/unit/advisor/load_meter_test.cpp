#include "advisor/load_meter.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include <gtest/gtest.h>

#include "unit/advisor/seeded_random.hpp"

namespace tailrace::keys {
namespace {

auto figures_of(const MeasuredLoad& load) {
  return std::tuple(load.peak, load.peak_at, load.total, load.throttled, load.requests, load.throttled_requests);
}

/// Adds up each request's second afresh.
MeasuredLoad measure_plainly(const ReplayRules& rules, Requests requests, std::span<const uint32_t> parts,
                             uint64_t added_bytes = 0) {
  MeasuredLoad measured{.requests = requests.size()};
  std::map<uint32_t, std::vector<std::tuple<int64_t, Cost, bool>>> earlier_by_part;
  for (size_t i = 0; i < requests.size(); ++i) {
    const Cost cost = rules.cost(requests[i], added_bytes);
    const size_t limit = requests[i].is_read ? 1 : 0;
    int64_t offered = cost[limit];
    int64_t admitted = 0;
    for (const auto& [time, earlier_cost, was_admitted] : earlier_by_part[parts[i]]) {
      if (requests[i].time - time >= rules.second) continue;
      offered += earlier_cost[limit];
      if (was_admitted) admitted += earlier_cost[limit];
    }
    const bool is_admitted = admitted == 0 || admitted + cost[limit] <= rules.ceiling[limit];
    earlier_by_part[parts[i]].emplace_back(requests[i].time, cost, is_admitted);
    measured.total[limit] += cost[limit];
    measured.throttled[limit] += is_admitted ? 0 : cost[limit];
    measured.throttled_requests += is_admitted ? 0 : 1;
    if (offered > measured.peak[limit]) {
      measured.peak[limit] = offered;
      measured.peak_at[limit] = requests[i].time;
    }
  }
  return measured;
}

struct SlidingSecond : testing::Test {
  /// On a grid of times, so that many are tied or exactly a second apart.
  std::vector<Request> requests_over(uint64_t seconds, size_t count) {
    std::vector<Request> requests(count);
    for (Request& request : requests) {
      request = {.time = static_cast<int64_t>(random() % (seconds * 20)) * 50'000,
                 .bytes = static_cast<uint32_t>(random() % 9000),
                 .is_read = random() % 3 == 0};
    }
    std::ranges::sort(requests, {}, &Request::time);
    return requests;
  }

  static Options with_low_ceilings() {
    Options options;
    options.write_ceiling = 7;
    options.read_ceiling = 4;
    return options;
  }

  std::mt19937_64 random = seeded_random();
  ReplayRules rules{Service::dynamodb, with_low_ceilings(), Traffic{}};
  LoadMeter meter{rules};
};

TEST_F(SlidingSecond, OfOnePartitionIsThePlainSum) {
  for (const uint64_t seconds : {1U, 10U, 100U, 1000U}) {
    const std::vector<Request> requests = requests_over(seconds, 300);
    EXPECT_EQ(figures_of(meter.measure(requests)),
              figures_of(measure_plainly(rules, requests, std::vector<uint32_t>(requests.size()))))
        << seconds;
  }
}

// With many parts, the meter's table grows, and parts that collide in it come and go.
TEST_F(SlidingSecond, OfManyPartsIsThePlainSum) {
  for (const size_t part_count : {5U, 3000U, 120U, 700U}) {
    const std::vector<Request> requests = requests_over(10, std::min<size_t>(6000, 100 * part_count));
    std::vector<uint32_t> hashes(part_count);
    std::ranges::generate(hashes, [&] { return static_cast<uint32_t>(random() % CandidateColumn::modulus); });
    std::vector<uint32_t> parts(requests.size());
    std::ranges::generate(parts, [&] { return hashes[random() % part_count]; });
    EXPECT_EQ(figures_of(meter.measure_parts(requests, parts, 1, 100)),
              figures_of(measure_plainly(rules, requests, parts, 100)))
        << part_count;
  }
}

TEST_F(SlidingSecond, TakesReadsOfEveryPartToPeakWithTheBusiestPart) {
  const std::vector<Request> reads = {{.time = 0, .bytes = 4096, .is_read = true},
                                      {.time = 5'000'000, .bytes = 6 * 4096, .is_read = true}};
  const std::vector<uint32_t> parts = {0, CandidateColumn::unknown};
  EXPECT_EQ(rules.demand(meter.measure_parts(reads, parts, 3, 0)).reads.peak, 1 + (6.0 / 3));
}

}  // namespace
}  // namespace tailrace::keys
