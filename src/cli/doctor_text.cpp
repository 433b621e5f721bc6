// What `doctor` found, for a person: the facts, then the permissions, and last what to do.
#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "cli/doctor_report.hpp"

namespace tailrace::cli {
namespace {

using doctor::Check;

/// The label stands before the first line only.
void print_labelled(std::string_view label, const std::vector<std::string>& lines) {
  for (const std::string& line : lines) fmt::println("{:<14}{}", std::exchange(label, ""), printable(line));
}

std::string counted_things(std::integral auto count, std::string_view thing) {
  return fmt::format("{} {}{}", count, thing, count == 1 ? "" : "s");
}

std::string why_unseen(const Error& error) {
  if (error.code() == Errc::not_found) return "does not exist";
  return error.code() == Errc::access_denied ? "may not be described" : "could not be described";
}

std::vector<std::string> identity_lines(const doctor::Identity& identity) {
  if (!identity.origin) return {"none: there are no credentials"};
  std::vector<std::string> lines{identity.arn.value_or(
      identity.account.empty() ? "not known" : fmt::format("not known, but in account {}", identity.account))};
  if (!identity.origin->empty()) lines.push_back("from " + *identity.origin);
  if (identity.expires) lines.push_back("until " + format_time(*identity.expires));
  return lines;
}

std::string clock_line(std::optional<Duration> offset) {
  if (!offset) return "not compared: no reply gave AWS's time";
  const double seconds = std::abs(to_seconds(*offset));
  if (seconds < 1.5) return "agrees with AWS's, to a second";
  return fmt::format("{:.0f} s {} AWS's", seconds, *offset > 0s ? "ahead of" : "behind");
}

std::vector<std::string> stream_lines(const doctor::StreamSurvey& stream) {
  if (!stream.facts) return {fmt::format("{}: {}", stream.name, why_unseen(stream.facts.error()))};
  const doctor::StreamFacts& facts = *stream.facts;
  std::string consumers = fmt::format("{} of {} fan-out consumers", facts.consumers, facts.consumer_limit());
  if (stream.consumer)
    consumers += fmt::format("; '{}' is {}", stream.consumer_name, to_lower(stream.consumer->status));
  if (doctor::is_missing(stream.consumer))
    consumers += fmt::format("; '{}' is not among them yet", stream.consumer_name);
  return {fmt::format("{}: {}, {}, {}", stream.name, to_lower(facts.status),
                      facts.on_demand ? "on-demand" : "provisioned", counted_things(facts.open_shards, "open shard")),
          fmt::format("keeps records for {} hours, and places them {}", facts.retention_hours,
                      facts.distributes_by_key ? "by key" : "in any shard (AUTO)"),
          facts.kms_key.empty() ? "not encrypted" : "encrypted with " + facts.kms_key, consumers};
}

void add_table_lines(std::vector<std::string>& lines, const doctor::TableSurvey& table) {
  if (!table.facts) {
    const bool will_be_made = doctor::is_missing(table.facts) && !table.expected_key.empty();
    lines.push_back(fmt::format(
        "{}: {}", table.name,
        will_be_made ? "does not exist yet; the first worker creates it" : why_unseen(table.facts.error())));
    return;
  }
  const dynamodb::TableDescription& description = table.facts->description;
  const std::string capacity =
      description.read_units == 0
          ? "on-demand"
          : fmt::format("provisioned with {} read and {} write units", description.read_units, description.write_units);
  lines.push_back(fmt::format("{}: {}, {}", table.name, to_lower(table.facts->status), capacity));
  if (!table.facts->kms_key_arn.empty()) lines.push_back("encrypted with " + table.facts->kms_key_arn);
}

void print_application(const doctor::ApplicationSurvey& application) {
  std::string layout = application.layout == doctor::Layout::three ? "three tables" : "one table";
  if (application.layout == doctor::Layout::migrated) layout += "; `migrate cleanup` deletes the old two";
  if (doctor::is_unknown(application.coordinator_table.facts)) layout += ", it is assumed";
  print_labelled("Layout", {layout});

  std::vector<std::string> lines;
  for (const doctor::TableSurvey* table : application.tables_in_use()) {
    add_table_lines(lines, *table);
    if (table != &application.lease_table || !table->facts) continue;
    const dynamodb::IndexDescription* index = table->facts->owner_index();
    lines.push_back(fmt::format("{}its index of owners is {}",
                                application.leases ? counted_things(application.leases->count, "lease") + "; " : "",
                                index == nullptr ? "missing, and a worker adds it"
                                : index->active  ? "active"
                                                 : "being built"));
  }
  print_labelled(application.layout == doctor::Layout::three ? "Tables" : "Table", lines);
}

std::string keyspaces_line(const Result<doctor::KeyspacesFacts>& facts) {
  if (!facts) return "the Keyspaces table " + why_unseen(facts.error());
  if (!facts->is_keyspaces) return "a table in Apache Cassandra, which IAM has no say in";
  return fmt::format("a table in Keyspaces{}{}{}{}", facts->regions.empty() ? "" : ", in ",
                     fmt::join(facts->regions, " and "), facts->kms_key_arn.empty() ? "" : ", encrypted with ",
                     facts->kms_key_arn);
}

void print_bucket(std::string_view label, const std::optional<doctor::BucketSurvey>& bucket) {
  if (!bucket) return;
  std::vector<std::string> lines{fmt::format("s3://{}/{}", bucket->name, bucket->prefix)};
  if (doctor::is_missing(bucket->kms_key)) lines.back() += ": does not exist";
  if (doctor::is_unknown(bucket->kms_key)) lines.emplace_back("whether it has a KMS key could not be seen");
  if (!bucket->kms_key.value_or("").empty()) lines.push_back("encrypted with " + *bucket->kms_key);
  print_labelled(label, lines);
}

void print_survey(const doctor::Survey& survey) {
  print_labelled("Identity", identity_lines(survey.identity));
  print_labelled("Region", {survey.region});
  std::vector<std::string> endpoints;
  for (const auto& [service, url, outage] : survey.endpoints) {
    const bool is_unreachable = outage && outage->code() != Errc::no_credentials;
    endpoints.push_back(fmt::format("{:<12}{}{}", service, url, is_unreachable ? "  (not reached)" : ""));
  }
  print_labelled("Endpoints", endpoints);
  print_labelled("Clock", {clock_line(survey.clock_offset)});
  fmt::println("");
  for (const doctor::StreamSurvey& stream : survey.streams) print_labelled("Stream", stream_lines(stream));
  if (survey.application) print_application(*survey.application);
  std::vector<std::string> sink;
  if (survey.sink_table) add_table_lines(sink, *survey.sink_table);
  if (survey.keyspaces) sink.push_back(keyspaces_line(survey.keyspaces->facts));
  print_labelled("Sink", sink);
  print_bucket("Bucket", survey.sink_bucket);
  print_bucket("Dead letters", survey.dead_letter_bucket);
}

/// A line for each outcome and reason.
void print_checks_on(const std::string& resource, std::vector<Check> checks) {
  fmt::println("  {}", printable(resource == "*" ? "any resource" : resource));
  std::erase_if(checks, [&](const Check& check) { return check.resource != resource; });
  for (Check& check : checks) {
    if (check.outcome == Check::Outcome::denied) check.reason.clear();  // The problem has it.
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
  print_survey(report.survey);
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
