// Sorting requests, of which there can be hundreds of millions. It is done in place, and by their digits instead of by
// comparing them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "advisor/traffic.hpp"

namespace tailrace::keys {

/// Requests of the same instant end up in no particular order.
void sort_by_time(std::span<Request> requests);

/// Sorts requests that are in order of time by key, and then by time, size and row. The last two break ties so that the
/// order of the file does not decide what is throttled. Returns where each key's requests begin, and then their end.
std::vector<uint32_t> sort_by_key(std::span<Request> by_time, size_t key_count);

}  // namespace tailrace::keys
