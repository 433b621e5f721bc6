#include "cli/status_report.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::cli {
namespace {

using fleet::Lease;
using inspection::FleetStatus;
using inspection::Lag;
using inspection::ShardStatus;
using inspection::WorkerLoad;

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

bool is_multi_stream(const FleetStatus& status) { return !status.streams.front().id.empty(); }

std::optional<double> cpu_of(const WorkerLoad& worker) {
  if (worker.report == nullptr || worker.report->cpu.empty()) return std::nullopt;
  return worker.report->cpu.back();
}

std::optional<WallTime> report_time(const WorkerLoad& worker) {
  if (worker.report == nullptr) return std::nullopt;
  return from_epoch_millis(worker.report->time * 1000);
}

std::string rounded_duration(Duration duration) {
  const double seconds = to_seconds(std::max(duration, Duration{}));
  if (seconds < 100) return fmt::format("{:.1f} s", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::string describe_lag(const Lag* lag) {
  return lag == nullptr ? "-" : (lag->exact ? "" : "<") + rounded_duration(lag->behind);
}

std::string note_on(const FleetStatus& status, const ShardStatus& shard) {
  const Lease& lease = *shard.lease;
  std::string note;
  for (const inspection::ProblemKind kind : shard.problems) note.append(note.empty() ? "" : " ").append(name_of(kind));
  if (!note.empty()) return note;
  if (lease.finished()) return "finished";
  if (lease.in_handoff()) return "moving to " + lease.owner;
  return status.table.waits_for_parent(lease) ? "waits for a parent" : "";
}

void write_lease(JsonWriter& out, const ShardStatus& shard) {
  const Lease& lease = *shard.lease;
  const std::optional<Lag> lag = shard.lag != nullptr ? std::optional(*shard.lag) : std::nullopt;
  out.begin_object().member("leaseKey", lease.key).member("owner", unless_empty(lease.holder()));
  out.member("nextOwner", unless_empty(lease.in_handoff() ? lease.owner : ""));
  out.member("checkpoint", lease.checkpoint.sequence_number());
  out.member("checkpointSubSequenceNumber", lease.checkpoint.sub_sequence_number());
  out.member("millisBehindLatest", lag.transform([](const Lag& known) { return to_millis(known.behind); }));
  out.member("lagIsUpperBound", lag && !lag->exact).member("throughputKBps", lease.throughput_kibps).end_object();
}

void write_problems(JsonWriter& out, const FleetStatus& status) {
  out.key("problems").begin_array();
  for (const inspection::Problem& problem : status.problems) out.value(problem.text());
  out.end_array().key("problemDetails").begin_array();
  for (const inspection::Problem& problem : status.problems) {
    out.begin_object().member("kind", name_of(problem.kind)).key("subjects").begin_array();
    for (const std::string& subject : problem.subjects) out.value(subject);
    out.end_array().end_object();
  }
  out.end_array();
}

}  // namespace

std::string describe_streams(const FleetStatus& status) {
  if (status.streams.size() > 1)
    return fmt::format("{} and {} more", printable(status.streams.front().name()), status.streams.size() - 1);
  return unless_empty(printable(status.streams.front().name())).value_or("unknown; pass --stream to see the lag");
}

std::string_view describe_layout(const FleetStatus& status) {
  return status.single_table ? "one table" : "three tables";
}

TextTable worker_table(const FleetStatus& status, std::span<const WorkerLoad> workers) {
  TextTable table({"WORKER", "LEASES", "KIB/S", "CPU", "REPORTED", ""});
  for (const WorkerLoad& worker : workers) {
    const std::optional<double> cpu = cpu_of(worker);
    const std::optional<WallTime> reported = report_time(worker);
    table.add({worker.id, std::to_string(worker.leases), fmt::format("{:.0f}", worker.kibps),
               cpu ? fmt::format("{:.0f}%", *cpu) : "-",
               reported ? rounded_duration(status.time - *reported) + " ago" : "-",
               worker.id == status.leader() ? "leader" : ""});
  }
  return table;
}

TextTable shard_table(const FleetStatus& status, std::span<const ShardStatus> shards, CheckpointColumn checkpoints) {
  const auto chosen = [&](std::vector<std::string> cells) {
    if (checkpoints == CheckpointColumn::none) cells.erase(cells.begin() + 3);
    if (!is_multi_stream(status)) cells.erase(cells.begin());
    return cells;
  };
  std::map<std::string_view, std::string> stream_names;
  for (const inspection::StreamStatus& stream : status.streams) stream_names[stream.id] = stream.name();

  TextTable table(chosen({"STREAM", "SHARD", "OWNER", "CHECKPOINT", "BEHIND", "KIB/S", ""}));
  for (const ShardStatus& shard : shards) {
    const Lease& lease = *shard.lease;
    const std::string& checkpoint = lease.checkpoint.sequence_number();
    const auto stream = stream_names.find(lease.stream_id());
    table.add(chosen(
        {stream != stream_names.end() ? stream->second : "", is_multi_stream(status) ? lease.shard_id() : lease.key,
         unless_empty(lease.holder()).value_or("-"),
         checkpoints == CheckpointColumn::whole ? checkpoint : abbreviated(checkpoint), describe_lag(shard.lag),
         lease.throughput_kibps ? fmt::format("{:.0f}", *lease.throughput_kibps) : "-", note_on(status, shard)}));
  }
  return table;
}

void print_status(const FleetStatus& status) {
  fmt::println("Stream: {}\nLayout: {}\nLeader: {}\n", describe_streams(status), describe_layout(status),
               printable(status.leader().value_or("none")));
  worker_table(status, status.workers()).print();
  fmt::println("");
  shard_table(status, status.shards(), CheckpointColumn::abbreviated).print();
  fmt::println("");
  if (status.problems.empty()) fmt::println("No problems found{}.", status.undecided > 0 ? " so far" : "");
  for (const inspection::Problem& problem : status.problems) fmt::println("Problem: {}", printable(problem.text()));
}

void print_status_as_json(const FleetStatus& status) {
  JsonWriter out;
  out.begin_object().member("layout", status.single_table ? "single" : "three");
  out.member("time", epoch_millis(status.time));
  out.member("stream", unless_empty(status.streams.size() == 1 ? status.streams.front().name() : ""));
  out.member("leader", status.leader()).key("workers").begin_array();
  for (const WorkerLoad& worker : status.workers()) {
    out.begin_object().member("id", worker.id).member("leases", worker.leases).member("throughputKBps", worker.kibps);
    out.member("cpu", cpu_of(worker)).member("reportedAt", report_time(worker).transform(epoch_millis)).end_object();
  }
  out.end_array().key("leases").begin_array();
  for (const ShardStatus& shard : status.shards()) write_lease(out, shard);
  write_problems(out.end_array(), status);
  fmt::println("{}", out.end_object().take());
}

}  // namespace tailrace::cli
