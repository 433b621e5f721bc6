// Tests a handler with no server.
#include <iostream>

#include <tailrace/testing.hpp>

int main() try {
  int total = 0;
  tailrace::TestShard shard([&total](const tailrace::Batch& batch) {
    for (const tailrace::Record& record : batch) total += std::stoi(std::string(record.data()));
  });
  const tailrace::Position last = shard.deliver({{"40"}, {"2"}});
  return total == 42 && shard.checkpoint() == last ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
