// What `doctor` found, for a person: the facts, then the permissions, and last what to do.
#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

#include "cli/doctor_report.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

using doctor::Check;
using doctor::Presence;

/// The label stands before the first line only.
void print_labelled(std::string_view label, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) fmt::println("{:<14}{}", std::exchange(label, ""), printable(line));
}

std::string counted_things(std::integral auto count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

/// AWS's statuses are in capitals.
std::string in_lower_case(std::string status) {
  std::ranges::transform(status, status.begin(), [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return status;
}

std::string why_not_described(Presence presence) {
  if (presence == Presence::missing) return "does not exist";
  return presence == Presence::access_denied ? "may not be described" : "could not be described";
}

std::vector<std::string> identity_lines(const doctor::Identity& identity) {
  if (!identity.has_credentials) return {"none: there are no credentials"};
  std::vector<std::string> lines{identity.arn};
  if (identity.arn.empty())
    lines = {identity.account.empty() ? "not known" : "not known, but in account " + identity.account};
  if (!identity.origin.empty()) lines.push_back("from " + identity.origin);
  if (identity.expires) lines.push_back("until " + format_time(*identity.expires));
  return lines;
}

std::string clock_line(std::optional<std::chrono::duration<double>> offset) {
  if (!offset) return "not compared: no reply gave AWS's time";
  const double seconds = std::abs(offset->count());
  if (seconds < 1.5) return "agrees with AWS's, to a second";
  return fmt::format("{:.0f} s {} AWS's", seconds, offset->count() > 0 ? "ahead of" : "behind");
}

std::vector<std::string> stream_lines(const doctor::Stream& stream) {
  if (stream.presence != Presence::exists) return {stream.name + ": " + why_not_described(stream.presence)};
  std::string consumers = fmt::format("{} of {} fan-out consumers", stream.consumers, stream.consumer_limit);
  if (stream.consumer_presence == Presence::exists)
    consumers += fmt::format("; '{}' is {}", stream.consumer_name, in_lower_case(stream.consumer_status));
  if (stream.consumer_presence == Presence::missing)
    consumers += fmt::format("; '{}' is not among them yet", stream.consumer_name);
  return {fmt::format("{}: {}, {}, {}", stream.name, in_lower_case(stream.status),
                      stream.on_demand ? "on-demand" : "provisioned", counted_things(stream.open_shards, "open shard")),
          fmt::format("keeps records for {} hours, and places them {}", stream.retention.count(),
                      stream.distributes_by_key ? "by key" : "in any shard (AUTO)"),
          stream.kms_key.empty() ? "not encrypted" : "encrypted with " + stream.kms_key, consumers};
}

std::vector<std::string> table_lines(const doctor::Table& table) {
  if (table.presence == Presence::missing && table.role != doctor::Table::Role::sink)
    return {table.name + ": does not exist yet; the first worker creates it"};
  if (table.presence != Presence::exists) return {table.name + ": " + why_not_described(table.presence)};
  const std::string capacity = table.read_units == 0 ? "on-demand"
                                                     : fmt::format("provisioned with {} read and {} write units",
                                                                   table.read_units, table.write_units);
  std::vector lines{fmt::format("{}: {}, {}", table.name, in_lower_case(table.status), capacity)};
  if (!table.kms_key.empty()) lines.push_back("encrypted with " + table.kms_key);
  return lines;
}

void print_application(const doctor::ApplicationTables& application) {
  std::string layout = application.layout == doctor::Layout::three ? "three tables" : "one table";
  if (application.layout == doctor::Layout::migrated) layout += "; `migrate cleanup` deletes the old two";
  if (application.layout_is_assumed) layout += ", it is assumed";
  print_labelled("Layout", {layout});

  constexpr std::array index_states{"missing, and a worker adds it", "being built", "active"};
  std::vector<std::string> lines;
  for (const doctor::Table& table : application.tables) {
    lines.append_range(table_lines(table));
    if (table.role != doctor::Table::Role::leases || table.presence != Presence::exists) continue;
    lines.push_back(fmt::format("{}its index of owners is {}",
                                application.leases ? counted_things(*application.leases, "lease") + "; " : "",
                                index_states.at(static_cast<size_t>(application.owner_index))));
  }
  print_labelled(application.layout == doctor::Layout::three ? "Tables" : "Table", lines);
}

std::string cql_table_line(const doctor::CqlTable& table) {
  if (table.presence != Presence::exists) return "the Keyspaces table " + why_not_described(table.presence);
  if (!table.is_keyspaces) return "a table in Apache Cassandra, which IAM has no say in";
  return fmt::format("a table in Keyspaces{}{}{}{}", table.regions.empty() ? "" : ", in ",
                     fmt::join(table.regions, " and "), table.kms_key.empty() ? "" : ", encrypted with ",
                     table.kms_key);
}

std::vector<std::string> bucket_lines(const doctor::Bucket& bucket) {
  const std::string place = fmt::format("s3://{}/{}", bucket.name, bucket.prefix);
  if (bucket.presence == Presence::missing) return {place + ": does not exist"};
  if (bucket.presence != Presence::exists) return {place, "whether it has a KMS key could not be seen"};
  if (bucket.kms_key.empty()) return {place};
  return {place, "encrypted with " + bucket.kms_key};
}

void print_resources(const doctor::Report& report) {
  print_labelled("Identity", identity_lines(report.identity));
  print_labelled("Region", {report.region});
  std::vector<std::string> endpoints;
  for (const auto& [service, url, outage] : report.endpoints) {
    const bool is_unreachable = outage && outage->code() != Errc::no_credentials;
    endpoints.push_back(fmt::format("{:<12}{}{}", service, url, is_unreachable ? "  (not reached)" : ""));
  }
  print_labelled("Endpoints", endpoints);
  print_labelled("Clock", {clock_line(report.clock_offset)});
  fmt::println("");
  for (const doctor::Stream& stream : report.streams) print_labelled("Stream", stream_lines(stream));
  if (report.application) print_application(*report.application);
  if (report.sink_table) print_labelled("Sink", table_lines(*report.sink_table));
  if (report.sink_cql_table) print_labelled("Sink", {cql_table_line(*report.sink_cql_table)});
  if (report.sink_bucket) print_labelled("Bucket", bucket_lines(*report.sink_bucket));
  if (report.dead_letter_bucket) print_labelled("Dead letters", bucket_lines(*report.dead_letter_bucket));
}

/// A line for each outcome and reason.
void print_checks_on(const std::string& resource, std::vector<Check> checks) {
  fmt::println("  {}", printable(resource == "*" ? "any resource" : resource));
  std::erase_if(checks, [&](const Check& check) { return check.resource != resource; });
  for (Check& check : checks) {
    if (check.outcome == Check::Outcome::denied) check.reason.clear();  // It is printed with the problem.
  }
  std::ranges::stable_sort(checks, {}, [](const Check& check) { return std::tie(check.outcome, check.reason); });
  constexpr std::array<std::string_view, 3> labels{"allowed", "DENIED", "not tried"};
  for (auto first = checks.begin(); first != checks.end();) {
    std::string actions = first->action;
    auto next = first + 1;
    for (; next != checks.end() && next->outcome == first->outcome && next->reason == first->reason; ++next)
      actions += ", " + next->action.substr(next->action.find(':') + 1);
    fmt::println("    {:<11}{}{}", labels.at(static_cast<size_t>(first->outcome)), actions,
                 first->reason.empty() ? "" : printable(" (" + first->reason + ")"));
    first = next;
  }
}

void print_conclusion(const doctor::Report& report) {
  for (const std::string& note : report.notes) fmt::println("\n{}", printable(note));
  if (report.problems.empty()) {
    const auto untried = std::ranges::count(report.checks, Check::Outcome::untried, &Check::outcome);
    fmt::println("\nNo problem found.{}",
                 untried == 0 ? "" : fmt::format(" {} could not be tried.", counted_things(untried, "permission")));
    return;
  }
  fmt::println("\n{}", counted_things(report.problems.size(), "problem"));
  for (size_t number = 0; const Error& problem : report.problems)
    fmt::println("{:>3}. {}\n     Remedy: {}", ++number, printable(problem.cause()), printable(problem.remedy()));
}

}  // namespace

void print_doctor_report(const doctor::Report& report) {
  print_resources(report);
  fmt::println("\nPermissions");
  std::vector<std::string> printed;
  for (const Check& check : report.checks) {
    if (std::ranges::contains(printed, check.resource)) continue;
    printed.push_back(check.resource);
    print_checks_on(check.resource, report.checks);
  }
  print_conclusion(report);
}

}  // namespace tailrace::cli
