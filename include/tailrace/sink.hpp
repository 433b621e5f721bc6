#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tailrace/metric.hpp"
#include "tailrace/processor.hpp"

namespace tailrace {

namespace detail {
class SinkThread;
}

/// The most write units that one sink sends in any second. Other workers' writes come on top.
struct Pacing {
  /// Keyspaces and DynamoDB allow 1,000.
  double partition_write_units_per_second = 900;
  /// Their default quota.
  double table_write_units_per_second = 40'000;
};

/// Spreads each key over several partitions. It is part of the stored format, so a sink records it with the table, and
/// a sink or a reader that is given another throws `Errc::invalid_argument`.
struct WriteSharding {
  /// Up to 10,000. Zero means no sharding.
  uint32_t shards = 0;
  /// The column whose value chooses the shard, by `keys::calculated_shard`. In DynamoDB it is a key, an attribute that
  /// has a source, or else a field. Readers may leave it out.
  std::string calculated_from{};
  /// In place of that: each record goes to a shard that its position in the stream chooses.
  bool random = false;
  /// In Keyspaces, an integer column of the partition key, which takes 0 to `shards - 1`. In DynamoDB, `#` and that
  /// number are appended to the table's partition key, or to the partition key of a global index if this names one.
  std::string column = "shard";
};

/// What the numbers count that are read as times: since 1970, or in a Keyspaces `time` since midnight. Without a unit a
/// number is taken only if it makes sense in no other. A column takes milliseconds that are 10 to 300 years from 1970,
/// and a `time` nanoseconds from 86.4 s on. A TTL, or a source with `+` or `|`, takes the one of s, ms, us and ns that
/// gives 10 to 300 years after 1970.
struct TimeUnits {
  std::optional<std::chrono::nanoseconds> all{};
  /// In place of that, by the name of the column or the attribute.
  std::map<std::string, std::chrono::nanoseconds, std::less<>> columns{};
};

struct SinkStats {
  struct HotKey {
    /// The partition key's values, with `, ` between them.
    std::string key;
    uint64_t records_waiting = 0;
    /// What the metrics show in place of the key: the first 8 hexadecimal digits of its SHA-256.
    std::string digest{};
  };

  /// With those that a newer record of the same row made needless.
  uint64_t records_written = 0;
  uint64_t records_dead_lettered = 0;
  uint64_t records_waiting = 0;
  /// Requests that the sink had to repeat. DynamoDB's count only once the client's own retries have run out.
  uint64_t requests_throttled = 0;
  uint64_t requests_failed = 0;
  /// As DynamoDB reported them, or as estimated for Keyspaces.
  double write_units = 0;
  double read_units = 0;
  /// Up to ten keys that were held back or throttled in the last minute, the longest queue first.
  std::vector<HotKey> hot_keys{};
  /// Written to DynamoDB with a change, as when a number that it cannot hold is stored as text.
  uint64_t records_altered = 0;
};

/// What DynamoDbSink and KeyspacesSink share. A sink writes on a thread of its own, and paces each partition key, so
/// that a hot key waits while the others flow. The records of one row are written in order.
///
/// A consumer that is given a sink first checks its table and its place for dead letters. Each batch is then deferred,
/// and acknowledged once it is stored, so reading runs ahead of a hot key as far as the memory budget allows. With
/// `stopWhenCaughtUp` or `stopAfterRecords`, each batch is stored before the next is begun. At a stop, `Consumer::run`
/// gives the queues `shutdownGraceMillis`. `Consumer::start` gives them 3 s, unless you have changed that setting. What
/// is left is read again.
///
/// Copies share everything, and several consumers can run one sink. Any thread may call, but not a log callback.
/// Destroying the last copy abandons what is still unwritten.
class Sink : public BuiltInHandler {
 public:
  /// Makes a sink a ProcessorFactory too, for a processor of your own to pass its calls on to. They block until the
  /// records are queued. The consumer then knows nothing of the sink, so it makes no check, and a stop has the whole
  /// grace.
  std::unique_ptr<Processor> operator()() const;

  /// For a handler of your own. Returns once every record is in the table, superseded there, or dead-lettered.
  /// Throws `Errc::lease_lost`, and sends no more, once this worker no longer holds the batch's shard.
  void write(const Batch& batch) const;

  /// For records from elsewhere. Copies them, and returns once they are queued behind those of earlier calls.
  /// The future ends as `write` would. Only the caller bounds how many records wait for a hot key.
  ///
  /// A record without a sequence number gets one from the clock, and one without an arrival time is as new as its call.
  /// Numbers of your own must rise within each shard, also from one run to the next, since DynamoDbSink takes a lower
  /// one for a replay. If they do not rise within this sink's life, the future throws `Errc::invalid_argument` and
  /// nothing of the call is written. The records of a failed call, and any of the last 100,000 unchanged, may come
  /// again.
  std::future<void> submit(const ShardInfo& shard, std::span<const Record> records) const;

  SinkStats stats() const;
  /// The same figures, for a consumer's Prometheus endpoint.
  std::vector<Metric> metrics() const;

 protected:
  explicit Sink(std::shared_ptr<detail::SinkThread> thread);
  detail::SinkThread& thread() const;
};

}  // namespace tailrace
