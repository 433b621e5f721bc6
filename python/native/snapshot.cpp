#include "snapshot.hpp"

namespace tailrace::python {
namespace {

std::string_view name_of(Snapshot::Phase phase) {
  switch (phase) {
    case Snapshot::Phase::starting:
      return "starting";
    case Snapshot::Phase::running:
      return "running";
    case Snapshot::Phase::stopping:
      return "stopping";
    case Snapshot::Phase::stopped:
      break;
  }
  return "stopped";
}

std::string_view name_of(ShardSnapshot::State state) {
  switch (state) {
    case ShardSnapshot::State::reading:
      return "reading";
    case ShardSnapshot::State::paused:
      return "paused";
    case ShardSnapshot::State::leaving:
      return "leaving";
    case ShardSnapshot::State::silent:
      return "silent";
    case ShardSnapshot::State::short_of_memory:
      return "short_of_memory";
    case ShardSnapshot::State::stuck:
      break;
  }
  return "stuck";
}

Object stats_object(const ConsumerStats& stats) {
  return make("Stats", {{"records_delivered", stats.records_delivered},
                        {"bytes_delivered", stats.bytes_delivered},
                        {"handler_failures", stats.handler_failures},
                        {"records_skipped", stats.records_skipped},
                        {"records_dead_lettered", stats.records_dead_lettered},
                        {"reader_restarts", stats.reader_restarts},
                        {"handler_stalls", stats.handler_stalls},
                        {"aged_out_gaps", stats.aged_out_gaps},
                        {"aggregates_misrouted", stats.aggregates_misrouted},
                        {"aggregates_malformed", stats.aggregates_malformed},
                        {"records_not_decoded", stats.records_not_decoded}});
}

Object shard_snapshot_object(const ShardSnapshot& shard) {
  return make("ShardSnapshot", {{"stream", shard.stream},
                                {"shard_id", shard.shard_id},
                                {"stream_id", shard.stream_id},
                                {"state", name_of(shard.state)},
                                {"checkpoint", shard.checkpoint},
                                {"fetch_lag", shard.fetch_lag},
                                {"checkpoint_lag", shard.checkpoint_lag},
                                {"records_delivered", shard.records_delivered},
                                {"bytes_delivered", shard.bytes_delivered},
                                {"failing_record", shard.failing_record}});
}

Object fleet_object(const FleetSnapshot& fleet) {
  return make("FleetSnapshot", {{"leader", fleet.leader},
                                {"leases", fleet.leases},
                                {"leases_lost", fleet.leases_lost},
                                {"table_migration", fleet.table_migration},
                                {"client_version", fleet.client_version}});
}

Object requests_object(const RequestCounts& requests) {
  return make("RequestCounts", {{"service", requests.service},
                                {"operation", requests.operation},
                                {"sent", requests.sent},
                                {"throttled", requests.throttled},
                                {"failed", requests.failed}});
}

Object capacity_object(const CapacityUse& use) {
  return make("CapacityUse",
              {{"purpose", use.purpose}, {"read_units", use.read_units}, {"write_units", use.write_units}});
}

}  // namespace

Object snapshot_object(const Snapshot& snapshot) {
  return make("Snapshot", {{"application", snapshot.application},
                           {"worker_id", snapshot.worker_id},
                           {"phase", name_of(snapshot.phase)},
                           {"why_not_live", snapshot.why_not_live},
                           {"why_not_ready", snapshot.why_not_ready},
                           {"stats", stats_object(snapshot.stats)},
                           {"record_memory_bytes", snapshot.record_memory_bytes},
                           {"shards", list_of(snapshot.shards, shard_snapshot_object)},
                           {"fleet", snapshot.fleet.transform(fleet_object)},
                           {"requests", list_of(snapshot.requests, requests_object)},
                           {"capacity", list_of(snapshot.capacity, capacity_object)}});
}

}  // namespace tailrace::python
