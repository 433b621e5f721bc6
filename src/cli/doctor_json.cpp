// What `doctor` found, for a program. What is not known is null.
#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "cli/doctor_report.hpp"

namespace tailrace::cli {
namespace {

/// Error messages quote what servers sent, which need not be UTF-8.
std::optional<std::string> text_or_null(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(to_valid_utf8(text));
}

template <class T>
std::optional<bool> existence_of(const Result<T>& found) {
  return doctor::is_unknown(found) ? std::nullopt : std::optional(found.has_value());
}

void write_surveyed_stream(JsonWriter& out, const doctor::StreamSurvey& stream) {
  out.begin_object().member("name", stream.name).member("exists", existence_of(stream.facts));
  if (stream.facts) {
    const doctor::StreamFacts& facts = *stream.facts;
    out.member("arn", facts.arn).member("status", facts.status);
    out.member("mode", facts.on_demand ? "ON_DEMAND" : "PROVISIONED").member("placesByKey", facts.distributes_by_key);
    out.member("retentionHours", facts.retention_hours).member("openShards", facts.open_shards);
    out.member("kmsKey", text_or_null(facts.kms_key));
    out.member("consumers", facts.consumers).member("consumerLimit", facts.consumer_limit());
  }
  out.end_object();
}

void write_surveyed_table(JsonWriter& out, std::string_view role, const doctor::TableSurvey& table) {
  out.begin_object().member("name", table.name).member("role", role).member("exists", existence_of(table.facts));
  if (table.facts) {
    const dynamodb::TableDescription& description = table.facts->description;
    out.member("arn", description.arn).member("status", table.facts->status);
    out.member("billingMode", description.read_units == 0 ? "PAY_PER_REQUEST" : "PROVISIONED");
    out.member("readUnits", description.read_units).member("writeUnits", description.write_units);
    out.member("kmsKey", text_or_null(table.facts->kms_key_arn));
  }
  out.end_object();
}

void write_surveyed_tables(JsonWriter& out, const doctor::Survey& survey) {
  const std::optional<doctor::ApplicationSurvey>& application = survey.application;
  const bool has_three = application && application->layout == doctor::Layout::three;
  const bool is_known = application && !doctor::is_unknown(application->coordinator_table.facts);
  out.member("layout", text_or_null(!is_known ? "" : has_three ? "three" : "single")).key("tables").begin_array();
  if (application) write_surveyed_table(out, "leases", application->lease_table);
  if (has_three) {
    write_surveyed_table(out, "coordinator", application->coordinator_table);
    write_surveyed_table(out, "metrics", application->metrics_table);
  }
  if (survey.sink_table) write_surveyed_table(out, "sink", *survey.sink_table);
  out.end_array();
}

void write_survey(JsonWriter& out, const doctor::Survey& survey) {
  const doctor::Identity& identity = survey.identity;
  out.key("identity").begin_object().member("arn", text_or_null(identity.arn.value_or("")));
  out.member("account", text_or_null(identity.account)).member("origin", text_or_null(identity.origin.value_or("")));
  out.member("expiresAt", identity.expires.transform(epoch_millis)).end_object();
  out.member("region", survey.region).key("endpoints").begin_object();
  for (const doctor::ServiceEndpoint& endpoint : survey.endpoints)
    out.member(to_lower(endpoint.service), text_or_null(endpoint.url));
  out.end_object().member("clockOffsetMillis", survey.clock_offset.transform(to_millis));
  out.key("streams").begin_array();
  for (const doctor::StreamSurvey& stream : survey.streams) write_surveyed_stream(out, stream);
  write_surveyed_tables(out.end_array(), survey);
}

}  // namespace

void print_doctor_report_as_json(const doctor::Report& report) {
  constexpr std::array<std::string_view, 3> outcomes{"allowed", "denied", "untried"};
  JsonWriter out;
  write_survey(out.begin_object(), report.survey);
  out.key("permissions").begin_array();
  for (const doctor::Check& check : report.checks) {
    out.begin_object().member("action", check.action).member("resource", text_or_null(check.resource));
    out.member("outcome", outcomes.at(static_cast<size_t>(check.outcome)));
    out.member("reason", text_or_null(check.reason)).end_object();
  }
  out.end_array().key("problems").begin_array();
  for (const Error& problem : report.problems) {
    out.begin_object().member("cause", text_or_null(problem.cause()));
    out.member("remedy", text_or_null(problem.remedy())).end_object();
  }
  out.end_array().key("notes").begin_array();
  for (const std::string& note : report.notes) out.value(text_or_null(note));
  fmt::println("{}", out.end_array().end_object().take());
}

}  // namespace tailrace::cli
