#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tailrace/position.hpp"

namespace tailrace {

/// Chooses some of a stream's records, and only the shards that can hold them are read. A checkpoint would pass the
/// others for good, so it is only for a consumer without an application. See docs/records.md.
struct RecordFilter {
  /// Each by its id or number. Their children are not read, and the run ends if they all do.
  std::vector<std::string> shards{};
  std::vector<std::string> partition_keys{};
  /// In place of `ConsumerOptions::start`: reading begins with this record. It needs a single shard to read.
  std::optional<Position> first{};
  /// Only records that arrived before this time. The run ends once it has had them all. If the time has passed, the
  /// default start is the oldest record.
  std::optional<Timestamp> until{};

  bool empty() const { return shards.empty() && partition_keys.empty() && !first && !until; }
};

}  // namespace tailrace
