#include "source/kinesis/aggregate.hpp"

#include "base/bytes.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  // The fuzzer could never guess a digest, so it supplies only the message.
  const std::string message(bytes, size);
  const std::string data = "\xF3\x89\x9A\xC2" + message + std::string(tailrace::md5(message).data(), 16);
  std::vector<tailrace::Record> records;
  const std::vector stored(3, tailrace::Record({.data = data}));
  if (tailrace::kinesis::find_aggregates(stored) != std::vector(3, size > 0)) __builtin_trap();
  tailrace::kinesis::Deaggregator({.first = 1}).unpack(stored.front(), records);
  std::string touched;
  for (const tailrace::Record& record : records) touched.assign(record.data()).append(record.partition_key());
  return 0;
}
