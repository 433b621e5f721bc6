#include <algorithm>

#include <fmt/format.h>

#include "cli/application.hpp"
#include "cli/commands.hpp"
#include "inspection/fleet_status.hpp"
#include "support/text.hpp"

namespace tailrace::cli {
namespace {

using inspection::FleetStatus;
using metadata::Lease;
using metadata::WorkerReport;
using Rows = std::vector<std::vector<std::string>>;

struct StatusArguments {
  ApplicationArguments application;
  std::string stream;
  bool json = false;
  bool check = false;
};

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

std::optional<Duration> lag_of(const FleetStatus& status, const Lease& lease) {
  const auto found = status.lag.find(lease.key);
  return found == status.lag.end() ? std::nullopt : std::optional(found->second);
}

std::map<std::string, int> leases_by_holder(const FleetStatus& status) {
  std::map<std::string, int> counts;
  for (const Lease& lease : status.table.leases) counts[lease.holder()] += lease.finished() ? 0 : 1;
  return counts;
}

std::string to_json(const FleetStatus& status) {
  JsonWriter out;
  out.begin_object().member("layout", status.single_table ? "single" : "three");
  out.member("stream", unless_empty(status.stream)).member("leader", status.leader()).key("workers").begin_array();
  std::map<std::string, int> held = leases_by_holder(status);
  for (const WorkerReport& worker : status.table.workers) {
    out.begin_object()
        .member("id", worker.id)
        .member("leases", held[worker.id])
        .member("reportedAt", worker.time * 1000);
    out.member("cpu", worker.cpu.empty() ? std::nullopt : std::optional(worker.cpu.back())).end_object();
  }
  out.end_array().key("leases").begin_array();
  for (const Lease& lease : status.table.leases) {
    out.begin_object().member("leaseKey", lease.key).member("owner", unless_empty(lease.holder()));
    out.member("nextOwner", unless_empty(lease.in_handoff() ? lease.owner : ""));
    out.member("checkpoint", lease.checkpoint.sequence_number());
    out.member("checkpointSubSequenceNumber", lease.checkpoint.sub_sequence_number());
    out.member("millisBehindLatest", lag_of(status, lease).transform(to_millis));
    out.member("throughputKBps", lease.throughput_kibps).end_object();
  }
  out.end_array().key("problems").begin_array();
  for (const std::string& problem : status.problems) out.value(problem);
  return out.end_array().end_object().take();
}

std::string human(Duration duration) {
  const double seconds = to_seconds(std::max(duration, Duration{}));
  if (seconds < 100) return fmt::format("{:.1f} s", seconds);
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

/// Sequence numbers differ at their ends.
std::string abbreviated(const std::string& sequence_number) {
  return sequence_number.size() <= 19 ? sequence_number : "..." + sequence_number.substr(sequence_number.size() - 16);
}

std::string note_on(const FleetStatus& status, const Lease& lease) {
  if (lease.in_handoff()) return "moving to " + lease.owner;
  return status.table.waits_for_parent(lease) ? "waits for a parent" : "";
}

void print_table(Rows rows) {
  std::vector<size_t> widths(rows.front().size());
  for (std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) line += fmt::format("{:{}}  ", row[column], widths[column]);
    fmt::println("{}", trim(line));
  }
  fmt::println("");
}

void print_summary(const FleetStatus& status) {
  fmt::println("Stream: {}\nLayout: {}\nLeader: {}\n",
               status.stream.empty() ? "unknown; pass --stream to see the lag" : status.stream,
               status.single_table ? "one table" : "three tables", printable(status.leader().value_or("none")));
  Rows workers{{"WORKER", "LEASES", "CPU", "REPORTED"}};
  std::map<std::string, int> held = leases_by_holder(status);
  for (const WorkerReport& worker : status.table.workers) {
    workers.push_back({worker.id, std::to_string(held[worker.id]),
                       worker.cpu.empty() ? "-" : fmt::format("{:.0f}%", worker.cpu.back()),
                       human(status.time - from_epoch_millis(worker.time * 1000)) + " ago"});
  }
  print_table(std::move(workers));
  Rows leases{{"SHARD", "OWNER", "CHECKPOINT", "BEHIND", ""}};
  for (const Lease& lease : status.table.leases) {
    leases.push_back({lease.key, unless_empty(lease.holder()).value_or("-"),
                      abbreviated(lease.checkpoint.sequence_number()),
                      lag_of(status, lease).transform(human).value_or("-"), note_on(status, lease)});
  }
  print_table(std::move(leases));
  if (status.problems.empty()) fmt::println("No problems found.");
  for (const std::string& problem : status.problems) fmt::println("Problem: {}", printable(problem));
}

ExitCode show_status(const StatusArguments& arguments) {
  Application app(arguments.application);
  aws::Client kinesis(app.loop, app.access, aws::kinesis);
  const FleetStatus status =
      app.loop.run(inspection::inspect(app.tables, kinesis, arguments.stream, app.settings.report_interval));
  if (arguments.json) {
    fmt::println("{}", to_json(status));
  } else {
    print_summary(status);
  }
  return arguments.check && !status.problems.empty() ? ExitCode::problem_found : ExitCode::done;
}

}  // namespace

void declare_status(Command& program) {
  const auto arguments = std::make_shared<StatusArguments>();
  Command command = program.subcommand("status", "Show a fleet's leader, workers and shards; it only reads",
                                       "tailrace status billing");
  arguments->application.declare(command)
      .option("--stream", "NAME", arguments->stream, "The stream, if only Java workers have used the table")
      .flag("--json", arguments->json, "Print one JSON object")
      .flag("--check", arguments->check, "Exit with 3 if there is a problem")
      .action([arguments] { return show_status(*arguments); });
}

}  // namespace tailrace::cli
