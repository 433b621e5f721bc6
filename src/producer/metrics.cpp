#include "base/metric_list.hpp"
#include "base/time.hpp"
#include "tailrace/producer_snapshot.hpp"

namespace tailrace {

std::vector<Metric> to_metrics(const ProducerSnapshot& snapshot) {
  using Labels = MetricList::Labels;
  MetricList metrics("tailrace_producer_", {{"stream", snapshot.stream}});
  const ProducerStats& stats = snapshot.stats;
  metrics.add("records_accepted_total", "Records that send has queued.", stats.records_accepted);
  metrics.add("records_stored_total", "Records that Kinesis has stored.", stats.records_stored);
  metrics.add("records_failed_total", "Records that have failed for good.", stats.records_failed);
  metrics.add("stored_bytes_total", "The data and keys of the stored records.", stats.bytes_stored);
  metrics.add("entries_sent_total", "Records and aggregates in calls, with each attempt counted.", stats.entries_sent);
  metrics.add("entries_throttled_total", "Those that a write limit refused.", stats.entries_throttled);
  metrics.add("records_repeated_total", "Records sent again after an unknown outcome.", stats.records_repeated);
  metrics.add("aggregates_misrouted_total", "Aggregates that reached the wrong shard, and were sent again.",
              stats.aggregates_misrouted);
  metrics.add("records_waiting", "Records that have no outcome yet.", snapshot.records_waiting);
  metrics.add("memory_bytes", "The part of the memory budget that is in use.", snapshot.memory_bytes);
  metrics.add("memory_limit_bytes", "The memory budget.", snapshot.memory_limit_bytes);
  metrics.add("stopped_keys", "Keys that a failure has stopped.", snapshot.stopped_keys);
  metrics.add("aggregating", "Whether records are being aggregated.", snapshot.aggregating);
  metrics.add("calls_in_flight", "PutRecords calls that have no reply yet.", snapshot.calls_in_flight);

  for (const ProducerShard& shard : snapshot.shards) {
    const Labels labels{{"shard", shard.shard_id}};
    metrics.add("shard_hot", "1 while records wait for the shard's write limit.", shard.hot, labels);
    metrics.add("shard_records_waiting", "Records with a key that wait for the shard.", shard.records_waiting, labels);
    metrics.add("shard_delay_seconds", "How long the oldest of them has waited.", to_seconds(shard.delay), labels);
    metrics.add("shard_share", "The part of the shard's write limit that this producer may use.", shard.share, labels);
    metrics.add("shard_records_stored_total", "Records that were sent to the shard and stored.", shard.records_stored,
                labels);
    metrics.add("shard_entries_throttled_total", "Entries that its write limit refused.", shard.entries_throttled,
                labels);
  }
  for (const HotKey& hot : snapshot.hot_keys) {
    metrics.add("hot_key_records_waiting", "The waiting records of a hot key.", hot.records_waiting,
                {{"key", hot.key}, {"shard", hot.shard_id}});
  }
  for (const RequestCounts& counts : snapshot.requests) {
    const Labels labels{{"operation", counts.operation}};
    metrics.add("requests_total", "Requests sent to Kinesis.", counts.sent, labels);
    metrics.add("requests_throttled_total", "Those that were refused whole for their rate.", counts.throttled, labels);
    metrics.add("requests_failed_total", "Those that failed in the network or the service.", counts.failed, labels);
  }
  return metrics.take();
}

std::string to_prometheus(const ProducerSnapshot& snapshot) { return to_prometheus(to_metrics(snapshot)); }

}  // namespace tailrace
