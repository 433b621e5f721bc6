#pragma once

#include <cstdint>
#include <iterator>

#include "base/time.hpp"

namespace tailrace::simulation {

/// SplitMix64. The standard distributions differ between libraries, and a seed must mean one run everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  /// An independent generator, so that one user's draws do not shift another's.
  Random fork() { return Random(next()); }

  size_t below(size_t bound) { return next() % bound; }
  bool chance(double probability) {
    return probability > 0 && static_cast<double>(next() >> 11) * 0x1p-53 < probability;
  }
  /// Both ends are included.
  size_t between(size_t low, size_t high) { return low + below(high - low + 1); }
  Duration between(Duration low, Duration high) {
    return low + Duration(below(static_cast<size_t>((high - low).count()) + 1));
  }
  template <class Range>
  auto pick(const Range& choices) {
    return *std::next(std::begin(choices), static_cast<ptrdiff_t>(below(std::size(choices))));
  }

 private:
  uint64_t state_;
};

}  // namespace tailrace::simulation
