#pragma once

#include "aws/kinesis/stream.hpp"
#include "base/logger.hpp"

namespace tailrace::kinesis {

/// What it takes to remove a temporary consumer. Each level includes the one before.
enum class Evidence {
  /// Its reader ran on this machine, and has died.
  process_gone,
  /// Nobody takes a subscription back, on a shard that every reader must be reading. That takes a minute or two.
  unused,
  /// The same on any open shard. A reader that is still in that shard's parent looks dead too.
  seems_unused,
};

/// Removes the temporary consumers that crashed readers have left on the stream, and returns how many. It never
/// touches `own_name`. Throws if they cannot be listed; one that cannot be tested or removed is logged and left.
Task<size_t> remove_leftovers(Stream& stream, const Logger& log, Evidence enough, std::string own_name = {});

}  // namespace tailrace::kinesis
