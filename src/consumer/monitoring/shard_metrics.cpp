#include "consumer/monitoring/shard_metrics.hpp"

#include "fleet/lease_metrics.hpp"

namespace tailrace::consumer {

ShardMetrics::ShardMetrics(cloudwatch::Metrics& metrics, const fleet::Lease& lease)
    : metrics_(metrics),
      of_shard_(metrics, "ProcessTask", fleet::shard_dimensions(lease)),
      of_stream_(metrics, "ProcessTask", fleet::stream_dimensions(lease)),
      of_application_(metrics, "ApplicationTracker") {}

void ShardMetrics::note_lag(Duration lag) const {
  of_shard_.time("MillisBehindLatest", lag);
  of_application_.time("MillisBehindLatest", lag);
}

void ShardMetrics::note_task(bool succeeded, Instant started, size_t records, size_t bytes) const {
  of_shard_.outcome("", succeeded, started);
  of_shard_.count("RecordsProcessed", records);
  of_shard_.record("DataBytesProcessed", static_cast<double>(bytes), "Bytes");
}

void ShardMetrics::note_call(std::string_view what, Duration time) const {
  if (what == "process") {
    of_shard_.time("RecordProcessor.processRecords.Time", time);
  } else if (what == "initialize") {
    cloudwatch::Scope(metrics_, "InitializeTask").time("RecordProcessor.initialize.Time", time);
  } else if (what == "shard_ended" || what == "lease_lost") {
    cloudwatch::Scope(metrics_, "ShutdownTask").time("RecordProcessor.shutdown.Time", time);
  }
}

}  // namespace tailrace::consumer
