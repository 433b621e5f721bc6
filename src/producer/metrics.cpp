#include "base/time.hpp"
#include "tailrace/producer_snapshot.hpp"

namespace tailrace {

std::vector<Metric> to_metrics(const ProducerSnapshot& snapshot) {
  using Labels = std::map<std::string, std::string>;
  std::vector<Metric> metrics;
  const auto add = [&](Metric::Kind kind, const std::string& name, const char* help, auto value, Labels labels) {
    labels.emplace("stream", snapshot.stream);
    metrics.emplace_back("tailrace_producer_" + name, help, kind, std::move(labels), static_cast<double>(value));
  };
  const auto gauge = [&](const std::string& name, const char* help, auto value, Labels labels = {}) {
    add(Metric::Kind::gauge, name, help, value, std::move(labels));
  };
  const auto counter = [&](const std::string& name, const char* help, uint64_t value, Labels labels = {}) {
    add(Metric::Kind::counter, name + "_total", help, value, std::move(labels));
  };

  const ProducerStats& stats = snapshot.stats;
  counter("records_accepted", "Records that send has queued.", stats.records_accepted);
  counter("records_stored", "Records that Kinesis has stored.", stats.records_stored);
  counter("records_failed", "Records that have failed for good.", stats.records_failed);
  counter("stored_bytes", "The data and keys of the stored records.", stats.bytes_stored);
  counter("entries_sent", "Records and aggregates in calls, with each attempt counted.", stats.entries_sent);
  counter("entries_throttled", "Those that a write limit refused.", stats.entries_throttled);
  counter("records_repeated", "Records sent again after an unknown outcome.", stats.records_repeated);
  counter("aggregates_misrouted", "Aggregates that reached the wrong shard, and were sent again.",
          stats.aggregates_misrouted);
  gauge("records_waiting", "Records that have no outcome yet.", snapshot.records_waiting);
  gauge("memory_bytes", "The part of the memory budget that is in use.", snapshot.memory_bytes);
  gauge("memory_limit_bytes", "The memory budget.", snapshot.memory_limit_bytes);
  gauge("stopped_keys", "Keys that a failure has stopped.", snapshot.stopped_keys);
  gauge("aggregating", "Whether records are being aggregated.", snapshot.aggregating);
  gauge("calls_in_flight", "PutRecords calls that have no reply yet.", snapshot.calls_in_flight);

  for (const ProducerShard& shard : snapshot.shards) {
    const Labels labels{{"shard", shard.shard_id}};
    gauge("shard_hot", "1 while records wait for the shard's write limit.", shard.hot, labels);
    gauge("shard_records_waiting", "Records with a key that wait for the shard.", shard.records_waiting, labels);
    gauge("shard_delay_seconds", "How long the oldest of them has waited.", to_seconds(shard.delay), labels);
    gauge("shard_share", "The part of the shard's write limit that this producer may use.", shard.share, labels);
    counter("shard_records_stored", "Records that were sent to the shard and stored.", shard.records_stored, labels);
    counter("shard_entries_throttled", "Entries that its write limit refused.", shard.entries_throttled, labels);
  }
  for (const HotKey& hot : snapshot.hot_keys) {
    gauge("hot_key_records_waiting", "The waiting records of a hot key.", hot.records_waiting,
          {{"key", hot.key}, {"shard", hot.shard_id}});
  }
  for (const RequestCounts& counts : snapshot.requests) {
    const Labels labels{{"operation", counts.operation}};
    counter("requests", "Requests sent to Kinesis.", counts.sent, labels);
    counter("requests_throttled", "Those that were refused whole for their rate.", counts.throttled, labels);
    counter("requests_failed", "Those that failed in the network or the service.", counts.failed, labels);
  }
  return metrics;
}

std::string to_prometheus(const ProducerSnapshot& snapshot) { return to_prometheus(to_metrics(snapshot)); }

}  // namespace tailrace
