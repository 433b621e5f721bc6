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
#include "cli/keys_flags.hpp"
#include "cli/progress_line.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys_stream.hpp"
#include "tailrace/keys_table.hpp"
#include "tailrace/private_file.hpp"
#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

keys::DynamoDbKey parse_dynamodb_key(std::string name, std::string_view attributes) {
  const size_t comma = attributes.find(',');
  const std::string_view sort_key = comma == std::string_view::npos ? "" : attributes.substr(comma + 1);
  refuse_if(sort_key.contains(','),
            fmt::format("'{}' names more than a partition key and a sort key", printable(attributes)));
  return {std::move(name), std::string(trimmed(attributes.substr(0, comma))), std::string(trimmed(sort_key))};
}

keys::Target target_from_key_flags(const AnalyzeFlags& arguments) {
  std::vector<keys::DynamoDbKey> indexes;
  for (const std::string& index : arguments.indexes) {
    const auto [name, attributes] = split_assignment(index, "NAME=PARTITION[,SORT]");
    indexes.push_back(parse_dynamodb_key(name, attributes));
  }
  return keys::Target::dynamodb(
      parse_dynamodb_key(arguments.table.empty() ? "items" : arguments.table, arguments.table_key()), indexes);
}

bool is_table_url(const std::string& text) { return dynamodb_table_in(text) || is_keyspaces_url(text); }

keys::SampleWindow sample_window(const AnalyzeFlags& arguments) {
  keys::SampleWindow window;
  if (!arguments.until.empty()) window.until = parse_time(arguments.until);
  if (arguments.from.empty()) return window;
  window.from =
      ::strcasecmp(arguments.from.c_str(), "oldest") == 0 ? Start::oldest() : Start::at(parse_time(arguments.from));
  return window;
}

/// Finds the target and the input among files, a stream and tables. It contacts only what it needs.
class AnalyzeRun {
 public:
  explicit AnalyzeRun(const AnalyzeFlags& arguments) : arguments_(arguments) {
    for (const std::string& place : arguments.traffic) {
      refuse_if(is_table_url(place) && !scanned_url_.empty(), "only one table can be scanned");
      if (is_table_url(place)) scanned_url_ = place;
      if (!is_table_url(place)) places_.push_back(place);
    }
    refuse_if(!scanned_url_.empty() && !arguments.scan, "reading a live table uses its read capacity", "give --scan");
    if (arguments.scan && scanned_url_.empty()) scanned_url_ = arguments.schema;
    refuse_if(arguments.scan && !is_table_url(scanned_url_), "--scan needs a live table",
              "give dynamodb://TABLE or keyspaces://HOST:PORT/KEYSPACE/TABLE, as --schema or as the traffic");
    refuse_if(!arguments.scan && (arguments.scan_rate || arguments.scan_limit),
              "--read-rate and --scan-limit need --scan");
    is_sampled_ = !arguments.stream.empty() && places_.empty();
    refuse_if(!is_sampled_ && (!arguments.from.empty() || !arguments.until.empty()),
              "--from and --until apply only to a sample of --stream");
    if (is_sampled_ || arguments.scan || !places_.empty()) return;
    refuse_if(isatty(STDIN_FILENO) != 0, "there is no traffic to analyze",
              "name a file, pipe one in, or give --stream. For a live table, give --scan");
    places_.emplace_back("-");
  }

  keys::Report report() {
    const ProgressLine progress;
    const keys::Target chosen = target();
    keys::Options options = arguments_.advisor_options(chosen.service());
    options.on_progress = [&](uint64_t rows) { progress.show(fmt::format("{} rows read", rows)); };
    keys::Advisor advisor(chosen, std::move(options));
    for (const std::string& place : places_) advisor.read_place(place, arguments_.aws);
    if (is_sampled_) stream().sample(advisor, sample_window(arguments_));
    if (arguments_.scan) table(scanned_url_).scan(advisor, {arguments_.scan_rate, arguments_.scan_limit});
    progress.show("replaying");
    return advisor.finish();
  }

 private:
  keys::Target target() {
    const std::string& schema = arguments_.schema;
    const bool has_key = !arguments_.table_key().empty();
    const auto targets = std::ranges::count(std::array{!schema.empty(), has_key, arguments_.shards.has_value()}, true);
    refuse_if(targets > 1 || (targets == 0 && arguments_.stream.empty() && !arguments_.scan),
              "the traffic needs one target", "give one of --schema, --key and --shards, or --stream alone");
    refuse_if(!has_key && !arguments_.indexes.empty(), "--index goes with --key");
    if (targets == 0) return arguments_.scan ? table(scanned_url_).target() : stream().target(arguments_.key_field);
    if (has_key) return target_from_key_flags(arguments_);
    if (arguments_.shards) return keys::Target::stream(clamp_to_uint32(*arguments_.shards), arguments_.key_field);
    return is_table_url(schema) ? table(schema).target() : keys::Target::from_schema_file(schema, arguments_.table);
  }

  keys::LiveStream& stream() { return stream_ ? *stream_ : stream_.emplace(arguments_.stream, arguments_.aws); }

  keys::LiveTable& table(const std::string& url) {
    if (const std::optional<std::string> name = dynamodb_table_in(url))
      return tables_.try_emplace(url, *name, arguments_.aws).first->second;
    return tables_.try_emplace(url, arguments_.keyspaces.table(url, arguments_.aws)).first->second;
  }

  const AnalyzeFlags& arguments_;
  std::vector<std::string> places_;
  std::string scanned_url_;
  bool is_sampled_ = false;
  std::optional<keys::LiveStream> stream_;
  std::map<std::string, keys::LiveTable> tables_;
};

ExitCode run_keys_analyze(const AnalyzeFlags& arguments) {
  std::vector<std::string> inputs = arguments.traffic;
  inputs.push_back(arguments.schema);
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(arguments.html, input, missing)) {
      throw Error(Errc::invalid_argument, fmt::format("--html would overwrite '{}'", printable(input)),
                  "name another file");
    }
  }
  const keys::Report report = AnalyzeRun(arguments).report();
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
  const auto given = std::make_shared<AnalyzeFlags>();
  const std::string example = "tailrace keys analyze traffic.csv --schema readings.cql --html report.html";
  Command group =
      program.subcommand("keys", "Find hot partitions before the table exists, and read sharded keys", example);
  Command analyze =
      group.subcommand("analyze", "Replay traffic against a partition key, and rank better keys", example);
  given->declare(analyze);
  analyze.action([given] { return run_keys_analyze(*given); });
  declare_keys_read(group);
}

}  // namespace tailrace::cli
