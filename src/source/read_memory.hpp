// How a shard's reader keeps within its share of memory.
#pragma once

#include "base/runtime/runtime.hpp"
#include "source/reader.hpp"

namespace tailrace::source {

inline constexpr Duration memory_poll_interval = 50ms;
/// So that reads that hang cannot hold up the shards in line for `ReadTurns::backlog`.
inline constexpr Duration longest_turn = 2s;

/// Reports the lack, and waits a moment.
Task<> wait_for_memory(Runtime& runtime, const ReadOptions& options);

/// What a poller has learnt of the memory that its records need, and the read that fits by it.
struct RecordCost {
  /// Until a record should fit. The room for an oversized one is taken into `reservation`.
  Task<> wait_for_room(Runtime& runtime, const ReadOptions& options, Reservation& reservation) const;
  int records_that_fit(const ReadOptions& options, int64_t most) const;

  /// What a stored record has lately needed.
  size_t usual;
  /// What the next record alone is known to need, or 0.
  size_t oversized = 0;
};

}  // namespace tailrace::source
