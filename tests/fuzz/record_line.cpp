#include "source/lines/record_line.hpp"

#include <cstdint>
#include <cstdlib>

#include "source/decoding.hpp"
#include "tailrace/error.hpp"

// The input is a line of a file, whose data is then decoded, and also a record's data by itself.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tailrace;
  const auto decode = [](std::string_view bytes) {
    const Record record({.data = bytes, .sequence_number = "1"});
    if (source::decode_records(std::span(&record, 1), Decoding::cloudwatch_logs, {}, 0).taken != 1) std::abort();
  };
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  decode(text);
  try {
    const source::RecordLine line = source::parse_record_line(text);
    const Record record({.data = line.data, .partition_key = line.partition_key, .sequence_number = "1"});
    const source::RecordLine again = source::parse_record_line(source::format_record_line({}, record));
    if (again.data != line.data || again.partition_key != line.partition_key) std::abort();
    decode(line.data);
  } catch (const Error& error) {
    if (error.code() != Errc::invalid_argument) std::abort();
  }
  return 0;
}
