#include <fmt/base.h>

#include "cli/commands.hpp"
#include "cli/sink_flags.hpp"
#include "cli/standard_output.hpp"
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
  KeyspacesFlags keyspaces;
  AwsOptions aws;
};

ExitCode run_keys_read(const KeysReadArguments& given) {
  KeyspacesQuery query{.eventual_reads = given.eventual, .time_units = given.keyspaces.time_units()};
  for (const std::string& part : given.key) query.key.insert(split_assignment(part, "COLUMN=VALUE"));
  if (!given.at_least.empty()) query.at_least = given.at_least;
  if (!given.below.empty()) query.below = given.below;
  KeyspacesReader reader(given.keyspaces.table(given.url, given.aws), given.keyspaces.sharding());
  int64_t rows = 0;
  reader.read(query, [&](std::string_view row) {
    return print_while_read([row] { fmt::println("{}", row); }) && ++rows != given.count;
  });
  print_while_read(flush_stdout);
  return ExitCode::done;
}

}  // namespace

void declare_keys_read(Command& keys) {
  const auto given = std::make_shared<KeysReadArguments>();
  Command command =
      keys.subcommand("read", "Print a Keyspaces key's rows from all its shards, in clustering order",
                      "tailrace keys read keyspaces://localhost:9042/plant/readings --key site=north --write-shards 4");
  command.option("URL", "", given->url, "keyspaces://HOST:PORT/KEYSPACE/TABLE")
      .required()
      .option("--key", "COLUMN=VALUE", given->key, "Each column of the partition key, and any leading clustering ones")
      .option("--at-least", "VALUE", given->at_least, "A lower bound on the next clustering column")
      .option("--below", "VALUE", given->below, "An upper bound on it")
      .option("--count", "N", given->count, "Stop after this many rows")
      .flag("--eventual", given->eventual, "Read at LOCAL_ONE, which costs half and may miss recent writes");
  given->keyspaces.declare(command);
  command.aws_options(given->aws).action([given] { return run_keys_read(*given); });
}

}  // namespace tailrace::cli
