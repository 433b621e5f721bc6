#include <cstdint>

#include <zlib.h>

#include "aws/event_stream.hpp"
#include "tailrace/error.hpp"

namespace {

void append_u32(std::string& out, size_t number) {
  for (const int shift : {24, 16, 8, 0}) out += static_cast<char>(number >> shift);
}

void append_crc(std::string& out) {
  append_u32(out, crc32_z(0, reinterpret_cast<const Bytef*>(out.data()), out.size()));
}

bool is_frame(std::string bytes) {
  try {
    tailrace::aws::read_event(std::move(bytes));
    return true;
  } catch (const tailrace::Error&) {
    return false;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  if (is_frame(bytes) || bytes.empty()) return 0;
  // Again with checksums that hold, which the fuzzer would never find. The first byte is the length of the headers.
  std::string frame;
  append_u32(frame, size + 15);
  append_u32(frame, data[0]);
  append_crc(frame);
  append_crc(frame.append(bytes, 1));
  is_frame(std::move(frame));
  return 0;
}
