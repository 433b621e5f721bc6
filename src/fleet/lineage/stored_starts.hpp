// A start at `latest` becomes a fixed time when a stream is first listed. That time is stored, because a worker that
// took `latest` to mean its own start, as Java does, would skip the records that arrived in between.
#pragma once

#include "fleet/context.hpp"

namespace tailrace::fleet {

/// In the multi-stream format: stores when each stream at `latest` was listed, unless it has leases or a stored time.
/// Otherwise a worker that died before its leases were made would take that time with it.
Task<> store_stream_starts(const Context& context, const TableContents& table);
/// Removes the times of streams that have leases by now, which carry their own.
Task<> forget_stream_starts(const Context& context, const TableContents& table);

/// For a lease at `latest` with a start time: the last record before that time, if there is one and it can be found.
///
/// Java knows nothing of the time, and would read such a lease from the oldest record. This checkpoint means the same
/// place to both kinds of worker.
Task<std::optional<Position>> checkpoint_for_start(const Context& context, Lease lease);

}  // namespace tailrace::fleet
