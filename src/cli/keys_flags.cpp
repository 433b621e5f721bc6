#include "cli/keys_flags.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace tailrace::cli {
namespace {

bool names_a_source(const std::string& key) { return key.contains('='); }

}  // namespace

void AnalyzeFlags::declare(Command& command) {
  command
      .option("TRAFFIC", "PLACE", traffic,
              "Files, folders or s3://BUCKET/PREFIX, or a table's URL to --scan; by default standard input")
      .option("--schema", "FILE|URL", schema,
              "A template, a plan, a model or CQL, or dynamodb://TABLE or keyspaces://HOST:PORT/KEYSPACE/TABLE")
      .option("--table", "NAME", table, "Which table, if the schema has several")
      .option("--key", "PARTITION[,SORT]", keys,
              "A DynamoDB table's key, in place of --schema; or with --via-sink, the sink's NAME=SOURCE")
      .option("--index", "NAME=PARTITION[,SORT]", indexes, "A global index of that table")
      .option("--shards", "N", shards, "A stream of N equal shards, in place of --schema")
      .option("--key-field", "NAME", key_field, "The field with that stream's partition key");
  declare_input(command);
  command.option("--speedup", "N", speedup_, "Replay the traffic N times faster")
      .choice("--consistency", {"local_quorum", "strong", "local_one", "one", "eventual"}, consistency_,
              "Of reads; the last three cost half")
      .option("--try", "COLUMN", options_.candidate_columns,
              "A column to try in better keys; by default chosen for you")
      .option("--target-utilisation", "SHARE", target_utilisation_, "Of the ceiling, for better keys; by default 0.8")
      .option("--write-ceiling", "UNITS", write_ceiling_, "Of one partition, a second; by default 1000")
      .option("--read-ceiling", "UNITS", read_ceiling_, "Of one partition, a second; by default 3000")
      .option("--price", "NAME=PRICE", prices_, "Change one of the prices that the report lists; may be repeated")
      .option("--top", "N", top_, "How many partitions to list; by default 10")
      .flag("--json", json, "Print JSON")
      .option("--html", "FILE", html, "Also write a page with a heat map")
      .flag("--check", check, "Exit with 3 if anything is throttled, near a limit, or could not be checked")
      .flag("--via-sink", via_sink_, "Count each write as `consume --to` stores it, given the flags below");
  rows_.layout.declare_shards(command);
  rows_.declare(command);
  for (const char* name : {"--write-rate", "--table-rate"})
    command.option(name, "UNITS", ignored_rate_, "Ignored, as the sink's pace does not change what it stores");
  keyspaces.declare(command);
  command.aws_options(aws);
}

void AnalyzeFlags::declare_input(Command& command) {
  command.option("--stream", "NAME", stream, "A live stream: the traffic, the target, or both, as others are not given")
      .option("--from", "oldest|TIME", from, "Where its sample starts; by default five minutes before the end")
      .option("--until", "TIME", until, "Where its sample ends; by default now")
      .flag("--scan", scan, "Read the live table's items, which uses its read capacity")
      .option("--read-rate", "UNITS", scan_rate,
              "Read units a second for that; by default 1000, or half of the table's")
      .option("--scan-limit", "N", scan_limit, "End the scan after N items")
      .option("--writes", "N", writes_, "For a scan or an export: assume N writes a second, spread as the items are")
      .option("--reads", "N", reads_, "The same for reads of one item")
      .choice("--format", {"auto", "requests", "items"}, format_,
              "What the rows are; by default requests, unless they are AWS's own records")
      .option("--traffic-table", "NAME", options_.traffic_table, "Whose events count, if they are of several tables")
      .option("--item-bytes", "N", item_bytes_,
              "The size of an item where the traffic has only keys, as CloudTrail does")
      .option("--time-field", "NAME", options_.time_field, "The field with each request's time")
      .choice("--time-unit", {"s", "ms", "us", "ns"}, time_unit_, "What a numeric time counts")
      .option("--op-field", "NAME", operation_field_, "The field that says read or write; '' if all are writes")
      .option("--size-field", "NAME", options_.size_field, "The field with the bytes written or read")
      .option("--field", "COLUMN=FIELD", fields_, "Where a column's values are, such as net=properties.net")
      .flag("--skip-bad-rows", options_.skip_bad_rows, "Count unreadable rows rather than stopping at the first");
}

std::string AnalyzeFlags::table_key() const {
  auto plain = keys | std::views::filter(std::not_fn(names_a_source));
  refuse_if(std::ranges::distance(plain) > 1, "the table has one --key", "give it as PARTITION,SORT");
  return plain.empty() ? "" : plain.front();
}

SinkOptions AnalyzeFlags::sink_options(keys::Service service, std::optional<std::chrono::nanoseconds> time_unit) const {
  RowFlags rows = rows_;
  std::ranges::copy_if(keys, std::back_inserter(rows.keys), names_a_source);
  const bool has_dynamodb_flags = rows.any_given_for_dynamodb() || rows.store.any_given();
  refuse_if(
      !via_sink_ && (has_dynamodb_flags || !rows.keys.empty() || !rows.columns.empty() || rows.layout.any_given()),
      "--key NAME=SOURCE and the sink's other flags need --via-sink");
  if (!via_sink_) return {};
  const auto with_time_unit = [&](auto sink) {
    sink.time_units.all = time_unit;
    return sink;
  };
  if (service == keys::Service::keyspaces) {
    refuse_if(has_dynamodb_flags, "--attribute, --merge, --origin and the flags for large items need a DynamoDB table");
    return with_time_unit(rows.for_keyspaces());
  }
  refuse_if(!rows.columns.empty(), "--column needs a Keyspaces table", "for DynamoDB, give --key or --attribute");
  return with_time_unit(rows.for_dynamodb());
}

keys::Options AnalyzeFlags::advisor_options(keys::Service service) const {
  keys::Options options = options_;
  for (const std::string& field : fields_) options.fields.insert(split_assignment(field, "COLUMN=FIELD"));
  if (operation_field_ != "auto") options.operation_field = operation_field_;
  using namespace std::chrono_literals;
  const std::map<std::string, std::chrono::nanoseconds> units = {{"s", 1s}, {"ms", 1ms}, {"us", 1us}, {"ns", 1ns}};
  if (!time_unit_.empty()) options.time_unit = units.at(time_unit_);
  options.eventual_reads = consistency_ == "eventual" || consistency_.ends_with("one");
  options.speedup = speedup_.value_or(options.speedup);
  options.target_utilisation = target_utilisation_.value_or(options.target_utilisation);
  options.top = top_.transform(clamp_to_uint32).value_or(options.top);
  options.write_ceiling = write_ceiling_.transform(clamp_to_uint32);
  options.read_ceiling = read_ceiling_.transform(clamp_to_uint32);
  if (format_ == "requests") options.format = keys::InputFormat::requests;
  if (format_ == "items") options.format = keys::InputFormat::items;
  options.item_bytes = item_bytes_.transform(clamp_to_uint32);
  if (!writes_.empty()) options.writes_per_second = parse_decimal_flag("--writes", writes_);
  if (!reads_.empty()) options.reads_per_second = parse_decimal_flag("--reads", reads_);
  options.prices = parse_prices(prices_);
  options.via_sink = sink_options(service, options.time_unit);
  options.stream_name = stream.substr(stream.rfind('/') + 1);  // An ARN ends with the name.
  return options;
}

}  // namespace tailrace::cli
