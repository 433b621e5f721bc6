#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "advisor/partition_load.hpp"
#include "advisor/traffic.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

using Requests = std::span<const Request>;

struct MeasuredLoad {
  Cost peak{}, peak_at{}, total{}, throttled{};
  uint64_t requests = 0;
  uint64_t throttled_requests = 0;

  /// `last_second` is what was asked of the request's partition in the second that ends with it.
  void add(int64_t time, Cost cost, Cost last_second, bool is_throttled);
  /// Keeps the higher peaks, and adds up the rest.
  void merge(const MeasuredLoad& other);
};

/// What requests cost in a replay, how much a partition serves, and what is reported.
struct ReplayRules {
  ReplayRules(Service service, const Options& options, const Traffic& traffic);

  /// A read that is divided among `read_parts` partitions fetches a share of its bytes from each.
  Cost cost(const Request& request, uint64_t added_bytes = 0, uint64_t read_parts = 1) const;
  double utilisation(const Cost& load) const;
  Demand demand(const MeasuredLoad& measured) const;

  bool is_stream;
  double target_utilisation;
  uint32_t top;
  Time start, end;
  int64_t second;  ///< The microseconds of traffic that are replayed in one second.
  Cost ceiling;
};

/// Over how many shards a key must spread evenly to go from one utilisation of its partition to another.
uint32_t shards_needed(double utilisation, double target_utilisation);

/// Measures requests, which must be in order of time, over a sliding second. A request is throttled if, with those
/// admitted to its partition in the second before it, it would pass a ceiling.
class LoadMeter {
 public:
  explicit LoadMeter(const ReplayRules& rules) : rules_(rules) {}

  /// Of one partition. `observe` gets each request, and what was asked in the second that ends with it.
  MeasuredLoad measure(Requests requests, auto observe) {
    MeasuredLoad measured;
    PartitionLoad load;
    slide_over(
        requests,
        [&](size_t i) {
          const Cost cost = rules_.cost(requests[i]);
          const bool is_throttled = !load.try_admit(cost, rules_.ceiling);
          measured.add(requests[i].time, cost, load.offered, is_throttled);
          observe(requests[i], load.offered);
          return is_throttled;
        },
        [&](size_t i, bool was_throttled) { load.forget(rules_.cost(requests[i]), was_throttled); });
    return measured;
  }
  MeasuredLoad measure(Requests requests) {
    return measure(requests, [](const Request&, Cost) {});
  }

  /// Of a partition that is divided into parts, whose peak is that of the busiest. `parts` has one for each request, or
  /// `CandidateColumn::unknown` for a request that goes to all `part_count` of them.
  MeasuredLoad measure_parts(Requests requests, std::span<const uint32_t> parts, uint32_t part_count,
                             uint64_t added_bytes);

 private:
  /// Calls `enter` with each request's position in turn, which says whether it is throttled. Calls `leave` with the
  /// position and that answer once the request is a second old, or there are no more.
  void slide_over(Requests requests, auto enter, auto leave) {
    throttled_.clear();  // `assign` would go over the whole capacity, however few the requests.
    throttled_.resize(requests.size());
    size_t oldest = 0;
    for (size_t i = 0; i < requests.size(); ++i) {
      for (; requests[i].time - requests[oldest].time >= rules_.second; ++oldest) leave(oldest, throttled_[oldest]);
      if (enter(i)) throttled_[i] = true;
    }
    for (; oldest < requests.size(); ++oldest) leave(oldest, throttled_[oldest]);
  }

  const ReplayRules& rules_;
  std::vector<bool> throttled_;
  BusyParts busy_parts_;
};

}  // namespace tailrace::keys
