#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "advisor/meter.hpp"

namespace tailrace::keys {

/// The load that some traffic puts on each partition of one key.
class Replay {
 public:
  /// The requests for one partition, in order of time.
  using Run = std::span<const Event>;

  /// Sorts `events`, which must outlive it. Their keys are numbered below `key_count`.
  Replay(std::vector<Event>& events, size_t key_count, const Rules& rules);

  /// The totals, capacity and evenness, and the hottest `top` keys. Keys of equal heat go by `key_bytes`.
  Distribution describe(uint32_t top, Time start, Time end, const std::function<std::string_view(uint32_t)>& key_bytes,
                        const std::function<std::vector<std::string>(uint32_t)>& key_text);

  size_t key_count() const { return utilisation_.size(); }
  Run run(uint32_t key) const { return events_.subspan(starts_[key], starts_[key + 1] - starts_[key]); }
  double utilisation(uint32_t key) const { return utilisation_[key]; }
  /// After `describe`, if there was any traffic.
  uint32_t hottest_key() const { return hottest_key_; }

 private:
  void measure_table(std::span<const Event> by_time);
  void measure_evenness(Distribution& distribution) const;
  Partition describe_key(uint32_t key, Time start, Time end) const;

  const Rules& rules_;
  Run events_;
  std::vector<uint32_t> starts_;
  std::vector<float> utilisation_;
  uint32_t hottest_key_ = 0;
  Distribution totals_;
};

/// The least capacity that serves `seconds` (each a second's number and its units, in order) if unused capacity is
/// banked. The traffic is taken to repeat, so that it cannot live on a bank that it would never refill.
uint64_t capacity_with_burst(std::span<const std::pair<int64_t, double>> seconds, int64_t duration);

}  // namespace tailrace::keys
