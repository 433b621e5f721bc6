#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tailrace/metric.hpp"
#include "tailrace/snapshot.hpp"

namespace tailrace {

/// Totals since the producer was made.
struct ProducerStats {
  uint64_t records_accepted = 0;
  uint64_t records_stored = 0;
  uint64_t records_failed = 0;
  /// The data and keys of the stored records.
  uint64_t bytes_stored = 0;
  /// An entry is one record or one aggregate in a call. Each attempt counts.
  uint64_t entries_sent = 0;
  uint64_t entries_throttled = 0;
  /// Records that were sent again after an unknown outcome, and so may be in the stream twice.
  uint64_t records_repeated = 0;
  /// Aggregates that reached a shard which does not fit all their keys. Their records were sent again.
  uint64_t aggregates_misrouted = 0;
};

/// The queue of one open shard.
struct ProducerShard {
  /// Empty if the stream is paced as a whole: in `AUTO` mode, or if its shards may not be listed.
  std::string shard_id{};
  /// Its records wait for a second or more, because it takes no more than it does.
  bool hot = false;
  /// Those with a key. The others get a shard only as they are sent.
  size_t records_waiting = 0;
  /// How long the oldest of them has waited.
  std::chrono::milliseconds delay{};
  /// The part of its write limit that this producer may use now. Throttling lowers it.
  double share = 0;
  uint64_t records_stored = 0;
  uint64_t entries_throttled = 0;
};

/// A key that has a tenth or more of the waiting records, the oldest of them for a second or more.
struct HotKey {
  std::string key{};
  std::string shard_id{};
  size_t records_waiting = 0;
  std::chrono::milliseconds delay{};
};

/// A producer as it is now. `calls_in_flight`, `shards`, `hot_keys` and `requests` are up to a second old.
struct ProducerSnapshot {
  std::string stream{};
  ProducerStats stats{};
  /// Those that have no outcome yet, and the part of the budget that they take.
  size_t records_waiting = 0;
  size_t memory_bytes = 0;
  size_t memory_limit_bytes = 0;
  /// Those that `Producer::resume` has to let go on.
  size_t stopped_keys = 0;
  /// False on a stream in `AUTO` mode, whatever the options say.
  bool aggregating = false;
  size_t calls_in_flight = 0;
  std::vector<ProducerShard> shards{};
  /// The hottest first.
  std::vector<HotKey> hot_keys{};
  std::vector<RequestCounts> requests{};
};

/// Under the names in docs/producer.md. A `MetricSource` can add them to a consumer's page.
std::vector<Metric> to_metrics(const ProducerSnapshot& snapshot);
/// In Prometheus's text format 0.0.4.
std::string to_prometheus(const ProducerSnapshot& snapshot);

}  // namespace tailrace
