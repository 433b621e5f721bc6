#pragma once

#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "advisor/load_meter.hpp"

namespace tailrace::keys {

/// The load that some traffic puts on each partition of one key.
class Replay {
 public:
  using KeyBytes = std::function<std::string_view(uint32_t key)>;

  /// Sorts `requests`, which must outlive it. Their keys are numbered below `key_count`. `key_bytes` orders partitions
  /// of equal load, and gives each hot partition its key, as one part that is not yet decoded.
  Replay(std::span<Request> requests, size_t key_count, const ReplayRules& rules, const KeyBytes& key_bytes);

  size_t key_count() const { return utilisation_.size(); }
  /// In order of time.
  Requests requests_of(uint32_t key) const { return requests_.subspan(starts_[key], starts_[key + 1] - starts_[key]); }
  double utilisation(uint32_t key) const { return utilisation_[key]; }

  /// The totals, capacity and evenness, and the hottest partitions.
  Distribution distribution;
  uint32_t hottest_key = 0;

 private:
  void measure_table(Requests by_time);
  void measure_evenness();
  Partition describe_key(uint32_t key, std::string_view bytes) const;

  const ReplayRules& rules_;
  Requests requests_;             ///< By key, and then by time.
  std::vector<uint32_t> starts_;  ///< Where each key's requests begin.
  std::vector<float> utilisation_;
};

/// The Gini coefficient of amounts, given how many partitions have each.
double gini_coefficient(const std::map<uint64_t, double>& partitions_with_amount);

/// The least capacity that serves `seconds` (each a second's number and its units, in order) if unused capacity is
/// banked. The traffic is taken to repeat, so that it cannot live on a bank that it would never refill.
uint64_t capacity_with_burst(std::span<const std::pair<int64_t, double>> seconds, int64_t duration);

}  // namespace tailrace::keys
