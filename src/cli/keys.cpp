#include "tailrace/keys.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <system_error>

#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/input_file.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys_stream.hpp"
#include "tailrace/private_file.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

constexpr std::string_view default_operation_field = "auto";

struct KeysAnalyzeArguments {
  std::string traffic;
  std::string schema, table, key, key_field = "partitionKey";
  std::vector<std::string> indexes, fields;
  std::optional<int64_t> shards, top, write_ceiling, read_ceiling;
  std::optional<double> speedup, target_utilisation;
  std::string time_unit, consistency, operation_field{default_operation_field};
  std::string stream, from, until;
  AwsOptions aws;
  std::string html;
  bool json = false, check = false;
  keys::Options options;
};

keys::DynamoDbKey parse_dynamodb_key(std::string name, std::string_view attributes) {
  const size_t comma = attributes.find(',');
  const std::string_view sort_key = comma == std::string_view::npos ? "" : attributes.substr(comma + 1);
  refuse_if(sort_key.contains(','),
            fmt::format("'{}' names more than a partition key and a sort key", printable(attributes)));
  return {std::move(name), std::string(trimmed(attributes.substr(0, comma))), std::string(trimmed(sort_key))};
}

keys::Target advisor_target(const KeysAnalyzeArguments& arguments, std::optional<keys::LiveStream>& stream) {
  const std::array given = {!arguments.schema.empty(), !arguments.key.empty(), arguments.shards.has_value()};
  const auto targets = std::ranges::count(given, true);
  refuse_if(targets > 1 || (targets == 0 && !stream), "the traffic needs one target",
            "give one of --schema, --key and --shards, or --stream alone");
  refuse_if(arguments.key.empty() && !arguments.indexes.empty(), "--index goes with --key");
  if (targets == 0) return stream->target(arguments.key_field);
  if (!arguments.schema.empty()) return keys::Target::from_schema_file(arguments.schema, arguments.table);
  if (arguments.shards) return keys::Target::stream(clamp_to_uint32(*arguments.shards), arguments.key_field);
  std::vector<keys::DynamoDbKey> indexes;
  for (const std::string& index : arguments.indexes) {
    const auto [name, attributes] = split_assignment(index, "NAME=PARTITION[,SORT]");
    indexes.push_back(parse_dynamodb_key(name, attributes));
  }
  return keys::Target::dynamodb(parse_dynamodb_key(arguments.table.empty() ? "items" : arguments.table, arguments.key),
                                indexes);
}

keys::Options advisor_options(const KeysAnalyzeArguments& arguments) {
  keys::Options options = arguments.options;
  for (const std::string& field : arguments.fields) options.fields.insert(split_assignment(field, "COLUMN=FIELD"));
  if (arguments.operation_field != default_operation_field) options.operation_field = arguments.operation_field;
  using namespace std::chrono_literals;
  const std::map<std::string, std::chrono::nanoseconds> units = {{"s", 1s}, {"ms", 1ms}, {"us", 1us}, {"ns", 1ns}};
  if (!arguments.time_unit.empty()) options.time_unit = units.at(arguments.time_unit);
  options.eventual_reads = arguments.consistency == "eventual" || arguments.consistency.ends_with("one");
  options.speedup = arguments.speedup.value_or(options.speedup);
  options.target_utilisation = arguments.target_utilisation.value_or(options.target_utilisation);
  options.top = arguments.top.transform(clamp_to_uint32).value_or(options.top);
  options.write_ceiling = arguments.write_ceiling.transform(clamp_to_uint32);
  options.read_ceiling = arguments.read_ceiling.transform(clamp_to_uint32);
  return options;
}

keys::SampleWindow sample_window(const KeysAnalyzeArguments& arguments) {
  keys::SampleWindow window;
  if (!arguments.until.empty()) window.until = parse_time(arguments.until);
  if (arguments.from.empty()) return window;
  window.from =
      ::strcasecmp(arguments.from.c_str(), "oldest") == 0 ? Start::oldest() : Start::at(parse_time(arguments.from));
  return window;
}

keys::Report analyze_traffic(const KeysAnalyzeArguments& arguments) {
  const ProgressLine progress;
  keys::Options options = advisor_options(arguments);
  options.on_progress = [&](uint64_t rows) { progress.show(fmt::format("{} rows read", rows)); };
  const bool sampled = !arguments.stream.empty() && arguments.traffic.empty();
  refuse_if(!sampled && (!arguments.from.empty() || !arguments.until.empty()),
            "--from and --until apply only to a sample of --stream");
  std::optional<keys::LiveStream> stream;
  if (!arguments.stream.empty()) stream.emplace(arguments.stream, arguments.aws);
  keys::Advisor advisor(advisor_target(arguments, stream), std::move(options));
  if (sampled) {
    stream->sample(advisor, sample_window(arguments));
  } else if (!is_standard_input(arguments.traffic)) {
    std::ifstream file = open_input(arguments.traffic);
    advisor.read(file);
  } else if (arguments.traffic.empty() && isatty(STDIN_FILENO) != 0) {
    throw Error(Errc::invalid_argument, "there is no traffic to analyze", "name a file, pipe one in, or give --stream");
  } else {
    advisor.read(std::cin);
  }
  progress.show("replaying");
  return advisor.finish();
}

ExitCode run_keys_analyze(const KeysAnalyzeArguments& arguments) {
  for (const std::string& input : {arguments.traffic, arguments.schema}) {
    if (std::error_code missing; std::filesystem::equivalent(arguments.html, input, missing)) {
      throw Error(Errc::invalid_argument, fmt::format("--html would overwrite '{}'", printable(input)),
                  "name another file");
    }
  }
  const keys::Report report = analyze_traffic(arguments);
  write_stdout(arguments.json ? keys::to_json(report) + "\n" : keys::to_text(report));
  if (!arguments.html.empty()) {
    // The page shows the hottest keys, which are often customers' ids.
    if (const std::error_code failure = write_private_file(arguments.html, keys::to_html(report), IfPresent::overwrite))
      throw Error(Errc::io, fmt::format("cannot write '{}': {}", printable(arguments.html), failure.message()));
  }
  return arguments.check && report.has_problem() ? ExitCode::problem_found : ExitCode::done;
}

}  // namespace

void declare_keys(Command& program) {
  const auto given = std::make_shared<KeysAnalyzeArguments>();
  keys::Options& options = given->options;
  const std::string example = "tailrace keys analyze traffic.csv --schema readings.cql --html report.html";
  Command group =
      program.subcommand("keys", "Find hot partitions before the table exists, and read sharded keys", example);
  group.subcommand("analyze", "Replay traffic against a partition key, and rank better keys", example)
      .option("TRAFFIC", "FILE", given->traffic, "CSV or JSON lines, one request a row; by default standard input")
      .option("--schema", "FILE", given->schema, "A CQL CREATE TABLE, or DynamoDB's CreateTable or DescribeTable JSON")
      .option("--table", "NAME", given->table, "Which table, if the schema creates several")
      .option("--key", "PARTITION[,SORT]", given->key, "A DynamoDB table's key, in place of --schema")
      .option("--index", "NAME=PARTITION[,SORT]", given->indexes, "A global index of that table")
      .option("--shards", "N", given->shards, "A stream of N equal shards, in place of --schema")
      .option("--key-field", "NAME", given->key_field, "The field with that stream's partition key")
      .option("--stream", "NAME", given->stream,
              "A live stream: the traffic, the target, or both, as others are not given")
      .option("--from", "oldest|TIME", given->from, "Where its sample starts; by default five minutes before the end")
      .option("--until", "TIME", given->until, "Where its sample ends; by default now")
      .option("--time-field", "NAME", options.time_field, "The field with each request's time")
      .choice("--time-unit", {"s", "ms", "us", "ns"}, given->time_unit, "What a numeric time counts")
      .option("--op-field", "NAME", given->operation_field, "The field that says read or write; '' if all are writes")
      .option("--size-field", "NAME", options.size_field, "The field with the bytes written or read")
      .option("--field", "COLUMN=FIELD", given->fields, "Where a column's values are, such as net=properties.net")
      .flag("--skip-bad-rows", options.skip_bad_rows, "Count unreadable rows rather than stopping at the first")
      .option("--speedup", "N", given->speedup, "Replay the traffic N times faster")
      .choice("--consistency", {"local_quorum", "strong", "local_one", "one", "eventual"}, given->consistency,
              "Of reads; the last three cost half")
      .option("--try", "COLUMN", options.candidate_columns, "A column to try in better keys; by default chosen for you")
      .option("--target-utilisation", "SHARE", given->target_utilisation,
              "Of the ceiling, for better keys; by default 0.8")
      .option("--write-ceiling", "UNITS", given->write_ceiling, "Of one partition, a second; by default 1000")
      .option("--read-ceiling", "UNITS", given->read_ceiling, "Of one partition, a second; by default 3000")
      .option("--top", "N", given->top, "How many partitions to list; by default 10")
      .flag("--json", given->json, "Print JSON")
      .option("--html", "FILE", given->html, "Also write a page with a heat map")
      .flag("--check", given->check, "Exit with 3 if anything is throttled, over a quota, or could not be checked")
      .aws_options(given->aws)
      .action([given] { return run_keys_analyze(*given); });
  declare_keys_read(group);
}

}  // namespace tailrace::cli
