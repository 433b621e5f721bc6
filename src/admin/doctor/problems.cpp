#include "admin/doctor/problems.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "fleet/admission.hpp"
#include "tables/sinks/dynamodb/record_item.hpp"

namespace tailrace::doctor {
namespace {

/// AWS refuses a signature whose time is further off.
constexpr auto clock_tolerance = 5min;
constexpr std::string_view use_another_name = "choose another application name, or set tableName";

class Diagnosis {
 public:
  Diagnosis(const Job& job, Report& report) : job_(job), survey_(report.survey), report_(report) {}

  void judge_access() {
    if (!survey_.identity.origin) add(survey_.identity.origin.error());
    for (const ServiceEndpoint& endpoint : survey_.endpoints) {
      if (!endpoint.outage || (endpoint.service == "STS" && endpoint.outage->code() != Errc::no_credentials)) continue;
      // Every service says the same of wrong credentials.
      if (endpoint.outage->code() != Errc::no_credentials || endpoint.service == "Keyspaces" ||
          !std::ranges::contains(report_.problems, Errc::no_credentials, &Error::code)) {
        add(*endpoint.outage);
      }
    }
    if (!survey_.identity.arn && survey_.identity.arn.error().code() != Errc::no_credentials)
      note("STS did not name the identity, which the job does not need: {}", survey_.identity.arn.error().cause());
    if (const Duration offset = survey_.clock_offset.value_or(0s); std::chrono::abs(offset) >= clock_tolerance) {
      add({Errc::rejected,
           fmt::format("this machine's clock is {:.0f} s {} AWS's, which refuses signatures that are 5 minutes off",
                       to_seconds(std::chrono::abs(offset)), offset > 0s ? "ahead of" : "behind"),
           "synchronise it, with chrony or another NTP client"});
    }
  }

  void judge_start(WallTime local_time) {
    const auto offset = std::chrono::round<std::chrono::milliseconds>(survey_.clock_offset.value_or(0s));
    if (const std::optional<Error> refusal = fleet::refuse_future_start(job_.start, local_time - offset)) add(*refusal);
  }

  void judge_stream(const StreamSurvey& stream) {
    if (survey_.is_in_another_account(stream)) {
      for (const Error& obstacle : sharing_obstacles(job_, stream)) add(obstacle);
    }
    if (!stream.facts) return add_unless_judged_elsewhere(stream.facts.error());
    if (stream.facts->status == "DELETING")
      add({Errc::not_found, fmt::format("stream '{}' is being deleted", stream.name), "create it again"});
    if (stream.facts->status == "CREATING")
      note("Stream '{}' is still being created. A worker waits for it.", stream.name);
    if (job_.uses_fan_out()) judge_consumer(stream);
  }

  void judge_application(const ApplicationSurvey& application) {
    for (const TableSurvey* table : application.tables_in_use()) {
      if (!is_missing(table->facts)) judge_table(*table);
    }
    if (!application.leases) return;
    const LeaseFacts& leases = *application.leases;
    const std::string& name = application.lease_table.name;
    if (leases.contradiction) add(*leases.contradiction);
    if (leases.held_by_kcl_2x && job_.settings.version_config == VersionConfig::detect) {
      add({Errc::conflict, fmt::format("table '{}' belongs to a KCL 2.x application", name),
           "to run beside it, set clientVersionConfig=CLIENT_VERSION_CONFIG_COMPATIBLE_WITH_2X; if it has stopped for "
           "good, set it to CLIENT_VERSION_CONFIG_3X"});
    }
    if (!leases.stamp.empty()) judge_stamp(name, leases.stamp);
  }

  void judge_sink() {
    if (const std::optional<TableSurvey>& table = survey_.sink_table) {
      judge_table(*table);
      try {
        if (table->facts)
          sinks::check_key_sources(job_.dynamodb_sink->keys, {.description = table->facts->description});
      } catch (const Error& error) {
        add(error, "correct --key");
      }
    }
    if (survey_.keyspaces && !survey_.keyspaces->facts) add_unless_judged_elsewhere(survey_.keyspaces->facts.error());
    if (survey_.dead_letter_file_fault) add(*survey_.dead_letter_file_fault);
  }

  /// One problem for each resource that any action is denied on.
  void judge_checks() {
    std::vector<std::string> seen;
    for (const Check& first : report_.checks) {
      if (first.failure) add(*first.failure);
      if (first.outcome != Check::Outcome::denied || std::ranges::contains(seen, first.resource)) continue;
      seen.push_back(first.resource);
      std::vector<std::string> actions;
      for (const Check& each : report_.checks) {
        if (each.outcome == Check::Outcome::denied && each.resource == first.resource) actions.push_back(each.action);
      }
      const bool is_one = actions.size() == 1;
      add({Errc::access_denied,
           fmt::format("{} {} denied on {}{}{}", fmt::join(actions, ", "), is_one ? "is" : "are", first.resource,
                       first.reason.empty() ? "" : " ", first.reason),
           remedy_for_denial(first, is_one ? "it" : "them")});
    }
  }

 private:
  void add(const Error& problem,
           const std::string& usual_remedy = "run this again, and check the endpoint and any proxy") {
    if (std::ranges::contains(report_.problems, problem.cause(), &Error::cause)) return;
    report_.problems.emplace_back(problem.code(), problem.cause(),
                                  problem.remedy().empty() ? usual_remedy : problem.remedy(), problem.service_code());
  }

  /// A denial comes up with its permission, and wrong credentials with the endpoints.
  void add_unless_judged_elsewhere(const Error& failure) {
    const bool is_outage = std::ranges::any_of(survey_.endpoints, [&](const ServiceEndpoint& endpoint) {
      return endpoint.outage && failure.service_code() == endpoint.outage->service_code() &&
             failure.code() == endpoint.outage->code();
    });
    if (!is_outage && failure.code() != Errc::access_denied) add(failure);
  }

  template <class... Arguments>
  void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    report_.notes.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  std::string remedy_for_denial(const Check& check, std::string_view pronoun) const {
    if (check.reason.contains("explicit deny")) return "take that Deny out, or narrow it: no Allow outranks it";
    std::string_view also;
    if (check.action.starts_with("kms:")) also = " and in the key's";
    for (const StreamSurvey& stream : survey_.streams) {
      if (survey_.is_in_another_account(stream) && check.resource.starts_with(stream.given_arn))
        also = " and in the owner's resource policy";
    }
    return fmt::format("allow {} in this identity's IAM policy{}; --policy prints all that the job needs", pronoun,
                       also);
  }

  void judge_consumer(const StreamSurvey& stream) {
    const std::string listing = fmt::format("`tailrace consumers list {}` shows them", stream.name_or_arn());
    if (const std::string& arn = job_.settings.consumer_arn; !arn.empty()) {
      if (!arn.starts_with(stream.facts->arn + "/consumer/")) {
        add({Errc::invalid_argument, fmt::format("'{}' is not a consumer of {}", arn, stream.facts->arn),
             "to read another account's stream, give the stream by its ARN too"});
      } else if (is_missing(stream.consumer) || (stream.consumer && stream.consumer->arn != arn)) {
        add({Errc::not_found, fmt::format("the consumer {} is not registered", arn),
             "put that of a registered one in fanoutConfig.consumerArn; " + listing});
      }
      return;
    }
    const bool registers = stream.consumer_name.empty() || is_missing(stream.consumer);
    if (!registers || stream.facts->consumers < stream.facts->consumer_limit()) return;
    add({Errc::limit_exceeded,
         fmt::format("stream '{}' has {} fan-out consumers, which is the limit{}", stream.name, stream.facts->consumers,
                     stream.facts->consumer_limit() == 20 ? " without On-demand Advantage" : ""),
         "remove one that is not in use, or poll; " + listing});
  }

  void judge_table(const TableSurvey& table) {
    if (!table.facts) return add_unless_judged_elsewhere(table.facts.error());
    const dynamodb::TableDescription& description = table.facts->description;
    if (table.facts->status == "CREATING") {
      note("Table '{}' is still being created. A worker waits for it.", table.name);
    } else if (!description.ready) {
      add({Errc::rejected, fmt::format("table '{}' is {}", table.name, table.facts->status),
           table.facts->status == "DELETING" ? "wait until it has gone" : "enable its KMS key, or restore it"});
    }
    const dynamodb::KeySchema& keys = description.keys;
    if (!table.expected_key.empty() && (keys.partition_key != table.expected_key || !keys.sort_key.empty())) {
      add({Errc::conflict,
           fmt::format("table '{}' is not one of KCL's: its key is not just {}", table.name, table.expected_key),
           std::string(use_another_name)});
    }
  }

  void judge_stamp(const std::string& table, const std::string& stamp) {
    const auto refuse = [&](std::string_view why, std::string_view remedy) {
      add({Errc::conflict, fmt::format("table '{}' {}", table, why), std::string(remedy)});
    };
    if (stamp == fleet::Stamp::many_streams) {
      if (!job_.multi_stream)
        refuse("is in KCL's multi-stream format", "give a list of streams, or use --multi-stream");
      return;
    }
    if (job_.multi_stream) return refuse("is in the format for a single stream", use_another_name);
    const Result<StreamFacts>& stream = survey_.streams.front().facts;
    if (!stream || stamp == fleet::stamp_of({.arn = stream->arn, .created = stream->created})) return;
    const std::string arn = stamp.substr(0, stamp.rfind('@'));
    if (arn != stream->arn) return refuse("belongs to another stream, " + arn, use_another_name);
    refuse("belongs to an earlier stream of the same name", "delete the table, or choose another application name");
  }

  const Job& job_;
  const Survey& survey_;
  Report& report_;
};

}  // namespace

std::vector<Error> sharing_obstacles(const Job& job, const StreamSurvey& stream) {
  std::vector<Error> obstacles;
  if (job.uses_fan_out() && job.settings.consumer_arn.empty()) {
    obstacles.emplace_back(
        Errc::invalid_argument,
        fmt::format("only account {} can register a consumer of stream '{}'", stream.account, stream.name),
        "have it register and share one, and set fanoutConfig.consumerArn; or assume a role in that account");
  }
  if (stream.facts && stream.facts->has_aws_managed_key()) {
    obstacles.emplace_back(
        Errc::access_denied,
        fmt::format("stream '{}' is encrypted with aws/kinesis, which only its own account can use", stream.name),
        "have its owner change to a customer managed key, and share that; or assume a role in that account");
  }
  return obstacles;
}

Report diagnose(const Job& job, Survey survey, std::vector<Check> checks, WallTime local_time) {
  Report report{.survey = std::move(survey), .checks = std::move(checks)};
  Diagnosis diagnosis(job, report);
  diagnosis.judge_access();
  diagnosis.judge_start(local_time);
  for (const StreamSurvey& stream : report.survey.streams) diagnosis.judge_stream(stream);
  if (report.survey.application) diagnosis.judge_application(*report.survey.application);
  diagnosis.judge_sink();
  diagnosis.judge_checks();
  return report;
}

}  // namespace tailrace::doctor
