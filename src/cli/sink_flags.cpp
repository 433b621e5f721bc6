#include "cli/sink_flags.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <utility>

#include <fmt/format.h>
#include <strings.h>

#include "tailrace/text.hpp"

namespace tailrace::cli {
namespace {

bool has_scheme(const std::string& url, const std::string& scheme) {
  return ::strncasecmp(url.c_str(), scheme.c_str(), scheme.size()) == 0;
}

}  // namespace

bool is_keyspaces_url(const std::string& url) { return has_scheme(url, "keyspaces://"); }

Sources with_sources(const std::vector<std::string>& rules, Sources sources) {
  for (const std::string& rule : rules) {
    const auto [name, source] = split_assignment(rule, "NAME=SOURCE");
    refuse_if(sources.emplace(name, source).first->second != source,
              fmt::format("'{}' is given two sources", printable(name)));
  }
  return sources;
}

std::optional<std::string> dynamodb_table_in(const std::string& url) {
  const std::string scheme = "dynamodb://";
  if (!has_scheme(url, scheme)) return std::nullopt;
  std::string table = url.substr(scheme.size());
  if (table.ends_with('/')) table.pop_back();
  return table;
}

void LayoutFlags::declare_shards(Command& command) {
  command.option("--write-shards", "N", shards_, "Over how many partitions each key is spread")
      .option("--shard-by", "COLUMN|@random", shard_by_, "What chooses a row's shard")
      .option("--shard-column", "NAME", shard_column_,
              "What holds it; by default the column shard, or DynamoDB's partition key");
}

void LayoutFlags::declare(Command& command) {
  declare_shards(command);
  command.option("--time-unit", "[COLUMN=]UNIT", time_units_,
                 "What numbers count that are read as times: d, s, ms, us or ns");
}

bool LayoutFlags::any_given() const {
  return shards_ || !shard_by_.empty() || !shard_column_.empty() || !time_units_.empty();
}

void KeyspacesFlags::declare(Command& command) {
  command.option("--username", "NAME", username_, "Keyspaces: sign in with this and TAILRACE_CQL_PASSWORD, not SigV4")
      .choice("--tls", {"on", "off"}, tls_, "Keyspaces: by default on, except for a loopback host")
      .option("--ca-bundle", "FILE", ca_bundle_, "Keyspaces: the certificate authorities to trust, as PEM")
      .option("--connections", "N", connections_, "Keyspaces: the most to open; by default 16")
      .option("--connection-rate", "N", connection_rate_, "Keyspaces: requests a second on each; by default 2500");
}

bool KeyspacesFlags::any_given() const {
  return connections_ || connection_rate_ || !tls_.empty() || !ca_bundle_.empty() || !username_.empty();
}

KeyspacesTable KeyspacesFlags::table(const std::string& url, const AwsOptions& aws) const {
  KeyspacesTable table = KeyspacesTable::from_url(url);
  if (!tls_.empty()) table.tls = tls_ == "on";
  table.ca_bundle = ca_bundle_;
  table.username = username_;
  const char* password = std::getenv("TAILRACE_CQL_PASSWORD");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  if (!username_.empty() && password != nullptr) table.password = password;
  table.aws = aws;
  if (connections_) table.max_connections = clamp_to_uint32(*connections_);
  if (connection_rate_) table.connection_requests_per_second = clamp_to_uint32(*connection_rate_);
  return table;
}

WriteSharding LayoutFlags::sharding() const {
  refuse_if(!shards_ && !shard_column_.empty(), "--shard-column needs --write-shards");
  WriteSharding sharding{.shards = clamp_to_uint32(shards_.value_or(0)), .random = shard_by_ == "@random"};
  if (!sharding.random) sharding.calculated_from = shard_by_;
  if (!shard_column_.empty()) sharding.column = shard_column_;
  return sharding;
}

TimeUnits LayoutFlags::time_units() const {
  using namespace std::chrono_literals;
  const std::map<std::string, std::chrono::nanoseconds> known = {
      {"d", 24h}, {"s", 1s}, {"ms", 1ms}, {"us", 1us}, {"ns", 1ns}};
  TimeUnits units;
  for (const std::string& rule : time_units_) {
    const size_t equals = rule.rfind('=');
    const std::string name = equals == std::string::npos ? rule : rule.substr(equals + 1);
    const auto unit = std::ranges::find_if(
        known, [&](const auto& each) { return ::strcasecmp(each.first.c_str(), name.c_str()) == 0; });
    refuse_if(unit == known.end(), fmt::format("--time-unit cannot be '{}'", printable(rule)),
              "give d, s, ms, us or ns, alone or after COLUMN=");
    if (equals == std::string::npos) {
      refuse_if(std::exchange(units.all, unit->second).has_value(), "only one --time-unit can be for all columns");
    } else {
      refuse_if(!units.columns.emplace(rule.substr(0, equals), unit->second).second, "a column has two --time-unit");
    }
  }
  return units;
}

void RowFlags::declare(Command& command) {
  command
      .option("--attribute", "NAME=SOURCE", attributes,
              "DynamoDB: fill any attribute as --key does, such as the TTL from @arrivalTime+30d")
      .flag("--merge", merge, "DynamoDB: update the record's fields, and keep the row's others")
      .choice("--origin", {"full", "compact"}, origin, "DynamoDB: compact keeps in _kinesis only what ordering needs");
  store.declare_bucket(command);
  store.declare_sizing(command);
  store.declare_target(command);
  command.option("--column", "NAME=SOURCE", columns, "Keyspaces: fill any column as --key does, or from @data");
}

DynamoDbSinkOptions RowFlags::for_dynamodb() const {
  return {.store = store.read(),
          .keys = with_sources(keys),
          .attributes = with_sources(attributes),
          .merge = merge,
          .origin = origin == "compact" ? OriginForm::compact : OriginForm::full,
          .sharding = layout.sharding(),
          .time_units = layout.time_units()};
}

KeyspacesSinkOptions RowFlags::for_keyspaces() const {
  return {.columns = with_sources(columns, with_sources(keys)),
          .sharding = layout.sharding(),
          .time_units = layout.time_units()};
}

void SinkFlags::declare(Command& command) {
  command.option("--to", "URL", url_, "Land the records in dynamodb://TABLE or keyspaces://HOST:PORT/KEYSPACE/TABLE")
      .option(
          "--key", "NAME=SOURCE", rows_.keys,
          "Fill a key from a field, 'TEXT#{field}', @position, @partitionKey, @shardId, @arrivalTime or @const:TEXT")
      .option("--dead-letters", "PLACE", dead_letters_, "A file or s3://BUCKET/PREFIX for what the table cannot take")
      .option("--write-rate", "UNITS", partition_rate_, "Write units a second for one partition key; by default 900")
      .option("--table-rate", "UNITS", table_rate_, "Write units a second for the table; by default 40000");
  rows_.layout.declare(command);
  rows_.declare(command);
  command.flag("--order-by-arrival", order_by_arrival_, "Keyspaces: a row's newest record wins, whatever its shard");
  command.flag("--any-order", any_order_, "Keyspaces: no two records share a row, so AUTO mode needs no timestamps");
  keyspaces_.declare(command);
}

SinkOptions SinkFlags::read(const AwsOptions& aws, const SettingValues& settings, const LogCallback& log) const {
  const std::optional<std::string> dynamodb_table = dynamodb_table_in(url_);
  const bool is_dynamodb = dynamodb_table.has_value();
  const bool is_keyspaces = is_keyspaces_url(url_);
  refuse_if(!url_.empty() && !is_dynamodb && !is_keyspaces,
            fmt::format("records cannot go to '{}'", url_.substr(0, url_.find("//"))),
            "use dynamodb://TABLE or keyspaces://HOST:PORT/KEYSPACE/TABLE");
  refuse_if(url_.empty() && (!rows_.keys.empty() || !dead_letters_.empty() || partition_rate_ || table_rate_),
            "--key, --dead-letters, --write-rate and --table-rate need --to");
  refuse_if(url_.empty() && rows_.layout.any_given(), "the flags for write shards, and --time-unit, need --to");
  refuse_if(!is_dynamodb && rows_.any_given_for_dynamodb(),
            "--attribute, --merge and --origin need --to dynamodb://TABLE",
            "for Keyspaces, --column fills a column, and every write is a merge");
  refuse_if(!is_dynamodb && rows_.store.any_given(), "the flags for large items need --to dynamodb://TABLE");
  refuse_if(!is_keyspaces && (!rows_.columns.empty() || order_by_arrival_ || any_order_ || keyspaces_.any_given()),
            "the flags for Keyspaces need --to keyspaces://HOST:PORT/KEYSPACE/TABLE");
  if (url_.empty()) return {};

  const std::string dead_letters = dead_letters_.empty() ? setting_value(settings, "deadLetters") : dead_letters_;
  Pacing pacing;
  if (partition_rate_) pacing.partition_write_units_per_second = *partition_rate_;
  if (table_rate_) pacing.table_write_units_per_second = *table_rate_;
  if (!dynamodb_table) {
    KeyspacesSinkOptions options = rows_.for_keyspaces();
    options.table = keyspaces_.table(url_, aws);
    options.dead_letters = dead_letters;
    options.pacing = pacing;
    options.log = log;
    options.order_by_arrival = order_by_arrival_;
    options.any_order = any_order_;
    return options;
  }
  DynamoDbSinkOptions options = rows_.for_dynamodb();
  options.dead_letters = dead_letters;
  options.pacing = pacing;
  options.store.aws = aws;
  options.store.log = log;
  options.store.table = *dynamodb_table;
  return options;
}

}  // namespace tailrace::cli
