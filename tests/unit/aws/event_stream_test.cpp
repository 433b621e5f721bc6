#include "aws/event_stream.hpp"

#include <random>

#include <gmock/gmock.h>
#include <libdeflate.h>

#include "tailrace/error.hpp"

namespace tailrace::aws {
namespace {

using namespace std::string_literals;

std::string frame_of(const std::string& headers, const std::string& payload) {
  std::string frame;
  const auto append = [&](size_t number) {
    for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(number >> shift);
  };
  append(headers.size() + payload.size() + 16);
  append(headers.size());
  append(libdeflate_crc32(0, frame.data(), frame.size()));
  frame += headers + payload;
  append(libdeflate_crc32(0, frame.data(), frame.size()));
  return frame;
}

std::string event_headers() { return "\15:message-type\7\0\5event"s; }

TEST(EventFrame, AHeaderOfAnUnknownTypeIsRefused) {
  EXPECT_THAT([] { read_event(frame_of(event_headers() + "\1x\43", "")); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("a header of an unknown type")));
}

TEST(EventFrame, KeepsAnyPayloadAndNoticesAnyFlippedBit) {
  for (unsigned seed = 1; seed <= 200; ++seed) {
    std::mt19937 random(seed);
    std::string payload(random() % 300, '\0');
    for (char& byte : payload) byte = static_cast<char>(random());
    std::string frame = frame_of(event_headers(), payload);
    EXPECT_EQ(read_event(frame).payload, payload) << seed;
    char& victim = frame[random() % frame.size()];
    victim = static_cast<char>(victim ^ (1 << (random() % 8)));
    EXPECT_THROW(read_event(frame), Error) << seed;
  }
}

}  // namespace
}  // namespace tailrace::aws
