// Creates a stream, and writes four orders of one customer to it, which keep their order.
#include <iostream>

#include <tailrace/producer.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: produce STREAM");

  tailrace::Producer producer({.stream = argv[1], .create_with_shards = 2});
  for (const char* order : {"tea", "milk", "honey"}) producer.send(order, "customer-7");
  const tailrace::Delivery last = producer.send("jam", "customer-7");
  producer.close();  // Throws if a record has failed.
  std::cout << last.get().shard_id << ' ' << last.get().sequence_number << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
