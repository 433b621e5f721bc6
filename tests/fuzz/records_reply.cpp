#include "source/kinesis/records_reply.hpp"

#include "tailrace/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  try {
    std::string touched;
    const auto reply = tailrace::kinesis::decode_records_reply({bytes, size}, {});
    for (const tailrace::Record& record : reply.records) touched.assign(record.data()).append(record.partition_key());
  } catch (const tailrace::Error&) {
    return 0;
  }
  return 0;
}
