#include "aws/event_stream.hpp"

#include <cstring>
#include <map>
#include <memory>
#include <span>
#include <type_traits>

#include <aws/event-stream/event_stream.h>
#include <libdeflate.h>

#include "aws/service_error.hpp"

namespace tailrace::aws {
namespace {

constexpr size_t trailer_bytes = 4;
constexpr size_t max_header_bytes = size_t{128} << 10;

[[noreturn]] void malformed(const std::string& why) { throw Error(Errc::corrupt_data, "an event's frame has " + why); }

uint32_t read_u32(std::string_view bytes, size_t offset) {
  uint32_t number = 0;
  for (const char byte : bytes.substr(offset, 4)) number = (number << 8) | static_cast<uint8_t>(byte);
  return number;
}

void check_crc(std::string_view bytes, size_t covered) {
  // The library's own check is not used: on x86-64 its CRC-32 takes longer than TLS does.
  if (libdeflate_crc32(0, bytes.data(), covered) != read_u32(bytes, covered)) malformed("a wrong checksum");
}

std::map<std::string, std::string> text_headers(std::string_view bytes) {
  aws_array_list list{};
  aws_event_stream_headers_list_init(&list, aws_default_allocator());
  const std::unique_ptr<aws_array_list, decltype(&aws_event_stream_headers_list_cleanup)> owner(
      &list, aws_event_stream_headers_list_cleanup);
  const auto* start = reinterpret_cast<const uint8_t*>(bytes.data());
  if (aws_event_stream_read_headers_from_buffer(&list, start, bytes.size()) != AWS_OP_SUCCESS)
    malformed("malformed headers");

  std::map<std::string, std::string> headers;
  for (auto& header : std::span(static_cast<aws_event_stream_header_value_pair*>(list.data), list.length)) {
    // The library stores whatever byte it read. Loading that as its enum, as bit_cast would, is undefined.
    std::underlying_type_t<aws_event_stream_header_value_type> type = 0;
    std::memcpy(&type, &header.header_value_type, sizeof type);
    if (type > AWS_EVENT_STREAM_HEADER_UUID) malformed("a header of an unknown type");
    if (type != AWS_EVENT_STREAM_HEADER_STRING) continue;
    const aws_byte_buf value = aws_event_stream_header_value_as_string(&header);
    headers[std::string(header.header_name, header.header_name_len)].assign(value.buffer, value.buffer + value.len);
  }
  return headers;
}

}  // namespace

size_t frame_size(std::string_view bytes) {
  if (bytes.size() < prelude_bytes) malformed("no prelude");
  check_crc(bytes, 8);
  const size_t total = read_u32(bytes, 0);
  const size_t headers = read_u32(bytes, 4);
  if (total > AWS_EVENT_STREAM_MAX_MESSAGE_SIZE || headers > max_header_bytes ||
      total < prelude_bytes + headers + trailer_bytes) {
    malformed("an impossible length");
  }
  return total;
}

Event read_event(std::string frame) {
  if (frame_size(frame) != frame.size()) malformed("the wrong length");
  check_crc(frame, frame.size() - trailer_bytes);
  const size_t header_bytes = read_u32(frame, 4);
  auto headers = text_headers(std::string_view(frame).substr(prelude_bytes, header_bytes));
  frame.resize(frame.size() - trailer_bytes);
  frame.erase(0, prelude_bytes + header_bytes);

  const std::string& kind = headers[":message-type"];
  if (kind == "event") return {.type = headers[":event-type"], .payload = std::move(frame)};
  if (kind == "error") return {true, headers[":error-code"], headers[":error-message"]};
  if (kind != "exception") malformed("an unknown message type");
  return {true, headers[":exception-type"], parse_service_error({.body = std::move(frame)}).message};
}

}  // namespace tailrace::aws
