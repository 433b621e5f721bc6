// Lands a stream in a table. Records of any size fit: what is too large is compressed, split or sent to the bucket.
#include <iostream>

#include <tailrace/consumer.hpp>
#include <tailrace/dynamodb_sink.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: land_in_dynamodb STREAM TABLE BUCKET");
  const tailrace::DynamoDbSink sink({.store = {.table = argv[2], .bucket = argv[3]}});
  tailrace::Consumer consumer(
      {.stream = argv[1], .application = argv[2] + std::string("-leases"), .start = tailrace::Start::oldest()});
  consumer.run(sink);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
