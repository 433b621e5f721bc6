#include <fmt/base.h>

#include "cli/commands.hpp"
#include "cli/sink_flags.hpp"
#include "cli/standard_output.hpp"
#include "tailrace/dynamodb_reader.hpp"
#include "tailrace/item_json.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::cli {
namespace {

struct KeysReadArguments {
  std::string url;
  std::vector<std::string> key;
  std::string at_least;
  std::string below;
  std::optional<int64_t> count;
  bool eventual = false;
  LayoutFlags layout;
  std::string index;
  bool dynamodb_json = false;
  StoreFlags store;
  KeyspacesFlags keyspaces;
  AwsOptions aws;
};

template <class Query>
Query query_from(const KeysReadArguments& given) {
  Query query{.eventual_reads = given.eventual};
  for (const std::string& part : given.key) query.key.insert(split_assignment(part, "COLUMN=VALUE"));
  if (!given.at_least.empty()) query.at_least = given.at_least;
  if (!given.below.empty()) query.below = given.below;
  return query;
}

void read_from_dynamodb(const KeysReadArguments& given, const std::string& table,
                        const KeyspacesReader::RowHandler& print) {
  const TimeUnits units = given.layout.time_units();
  refuse_if(given.keyspaces.any_given() || units.all || !units.columns.empty(),
            "--time-unit and the flags for Keyspaces need keyspaces://HOST:PORT/KEYSPACE/TABLE");
  ItemStoreOptions store = given.store.read();
  store.table = table;
  store.aws = given.aws;
  auto query = query_from<DynamoDbQuery>(given);
  query.index = given.index;
  const JsonStyle style = given.dynamodb_json ? JsonStyle::typed : JsonStyle::plain;
  DynamoDbReader(store, given.layout.sharding()).read(query, [&](const Item& item) {
    return print(to_json(item, style));
  });
}

void read_from_keyspaces(const KeysReadArguments& given, const KeyspacesReader::RowHandler& print) {
  refuse_if(!given.index.empty() || given.dynamodb_json || given.store.any_given(),
            "--index, --dynamodb-json, --bucket and --prefix need dynamodb://TABLE");
  auto query = query_from<KeyspacesQuery>(given);
  query.time_units = given.layout.time_units();
  KeyspacesReader(given.keyspaces.table(given.url, given.aws), given.layout.sharding()).read(query, print);
}

ExitCode run_keys_read(const KeysReadArguments& given) {
  int64_t rows = 0;
  const auto print = [&](std::string_view row) {
    return print_while_read([row] { fmt::println("{}", row); }) && ++rows != given.count;
  };
  if (const std::optional<std::string> table = dynamodb_table_in(given.url)) {
    read_from_dynamodb(given, *table, print);
  } else {
    read_from_keyspaces(given, print);
  }
  print_while_read(flush_stdout);
  return ExitCode::done;
}

}  // namespace

void declare_keys_read(Command& keys) {
  const auto given = std::make_shared<KeysReadArguments>();
  Command command =
      keys.subcommand("read", "Print a key's rows from all its write shards, in the order of the table",
                      "tailrace keys read keyspaces://localhost:9042/plant/readings --key site=north --write-shards 4");
  command.option("URL", "", given->url, "dynamodb://TABLE or keyspaces://HOST:PORT/KEYSPACE/TABLE")
      .required()
      .option("--key", "COLUMN=VALUE", given->key,
              "The partition key without its shard, and a sort key or any leading clustering columns")
      .option("--at-least", "VALUE", given->at_least, "A lower bound on the sort key or the next clustering column")
      .option("--below", "VALUE", given->below, "An upper bound on it")
      .option("--count", "N", given->count, "Stop after this many rows")
      .flag("--eventual", given->eventual, "Read at half the cost, and perhaps miss recent writes");
  given->layout.declare(command);
  command.option("--index", "NAME", given->index, "DynamoDB: read this index, by its own keys")
      .flag("--dynamodb-json", given->dynamodb_json, "DynamoDB: print typed JSON, as its API has it");
  given->store.declare_bucket(command);
  given->keyspaces.declare(command);
  command.aws_options(given->aws).action([given] { return run_keys_read(*given); });
}

}  // namespace tailrace::cli
