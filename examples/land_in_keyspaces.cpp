// Lands a stream in a table whose busiest site is too much for one partition, and reads a site back.
//
//   CREATE TABLE readings (site text, shard int, reading_id bigint, value double,
//                          PRIMARY KEY ((site, shard), reading_id));
#include <iostream>

#include <tailrace/consumer.hpp>
#include <tailrace/keyspaces.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: land_in_keyspaces URL land STREAM, or URL read SITE");
  const auto table = tailrace::KeyspacesTable::from_url(argv[1]);
  const tailrace::WriteSharding sharding{.shards = 4, .calculated_from = "reading_id"};

  if (argv[2] == std::string("land")) {
    const tailrace::KeyspacesSink sink({.table = table, .sharding = sharding});
    tailrace::Consumer consumer({.stream = argv[3], .application = table.name, .start = tailrace::Start::oldest()});
    consumer.run(sink);
  } else {
    tailrace::KeyspacesReader reader(table, sharding);
    reader.read({.key = {{"site", argv[3]}}}, [](std::string_view row) { return (std::cout << row << '\n').good(); });
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
