#pragma once

#include <cstdint>
#include <random>

namespace tailrace::keys {

/// Gives the same numbers in every run, so that a failure can be repeated.
inline std::mt19937_64 seeded_random(uint64_t seed = 1) { return std::mt19937_64(seed); }

}  // namespace tailrace::keys
