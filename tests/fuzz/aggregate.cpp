#include "kinesis/aggregate.hpp"

#include "support/bytes.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  // The fuzzer could never guess a digest, so it supplies only the message.
  const std::string message(bytes, size);
  const std::string data = "\xF3\x89\x9A\xC2" + message + std::string(tailrace::md5(message).data(), 16);
  std::vector<tailrace::Record> records;
  tailrace::kinesis::Deaggregator({.first = 1}).unpack({.data = data}, records);
  std::string touched;
  for (const tailrace::Record& record : records) touched.assign(record.data()).append(record.partition_key());
  return 0;
}
