// MD5 (RFC 1321) of several messages at once. One digest is a chain of dependent steps, which leaves most of a
// processor idle, and OpenSSL offers no other way.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "base/bytes.hpp"

namespace tailrace {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t lane_count = 8;
/// With fewer messages than this, OpenSSL is quicker.
constexpr size_t min_lanes = 3;
constexpr size_t block_bytes = 64;
constexpr size_t length_bytes = 8;

/// One 32-bit word of each message. For this the compiler needs only the SIMD that every x86-64 or Arm processor has.
using Lanes = uint32_t __attribute__((vector_size(lane_count * sizeof(uint32_t))));
using LaneState = std::array<Lanes, 4>;
using LaneBlocks = std::array<Lanes, 16>;

size_t padded_blocks(std::string_view message) { return ((message.size() + length_bytes) / block_bytes) + 1; }

void load_block(std::string_view message, size_t index, LaneBlocks& blocks, size_t lane) {
  std::array<char, block_bytes> padded{};
  const size_t start = index * block_bytes;
  const bool is_whole = start + block_bytes <= message.size();
  if (!is_whole && start <= message.size()) padded[message.copy(padded.data(), block_bytes, start)] = '\x80';
  if (index + 1 == padded_blocks(message)) {
    const uint64_t bits = uint64_t{8} * message.size();
    std::memcpy(&padded[block_bytes - length_bytes], &bits, length_bytes);
  }
  const char* bytes = is_whole ? &message[start] : padded.data();
#pragma GCC unroll 16
  for (size_t word = 0; word < blocks.size(); ++word) {
    uint32_t value = 0;
    std::memcpy(&value, bytes + (word * sizeof(value)), sizeof(value));
    blocks[word][lane] = value;
  }
}

std::array<Lanes, 64> sine_table() {
  std::array<Lanes, 64> table{};
  for (double angle = 0; Lanes& entry : table) entry += static_cast<uint32_t>(std::abs(std::sin(++angle)) * 0x1p32);
  return table;
}

void compress_blocks(LaneState& state, const LaneBlocks& blocks) {
  static const std::array<Lanes, 64> sines = sine_table();
  constexpr std::array<int, 16> rotations{7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};
  Lanes a = state[0];
  Lanes b = state[1];
  Lanes c = state[2];
  Lanes d = state[3];
#pragma GCC unroll 64
  for (size_t step = 0; step < sines.size(); ++step) {
    const size_t round = step / 16;
    Lanes sum = a + sines[step];
    if (round == 0) sum = sum + blocks[step] + (d ^ (b & (c ^ d)));
    if (round == 1) sum = sum + blocks[((5 * step) + 1) % 16] + (c ^ (d & (b ^ c)));
    if (round == 2) sum = sum + blocks[((3 * step) + 5) % 16] + (b ^ c ^ d);
    if (round == 3) sum = sum + blocks[(7 * step) % 16] + (c ^ (b | ~d));
    const int rotation = rotations[(4 * round) + (step % 4)];
    a = d;
    d = c;
    c = b;
    b += (sum << rotation) | (sum >> (32 - rotation));
  }
  state[0] += a;
  state[1] += b;
  state[2] += c;
  state[3] += d;
}

void digest_in_lanes(std::span<const std::string_view> messages, std::span<Md5> digests) {
  LaneState state{Lanes{} + 0x67452301U, Lanes{} + 0xefcdab89U, Lanes{} + 0x98badcfeU, Lanes{} + 0x10325476U};
  LaneBlocks blocks{};
  const size_t longest = padded_blocks(std::ranges::max(messages, {}, &std::string_view::size));
  for (size_t index = 0; index < longest; ++index) {
    for (size_t lane = 0; lane < messages.size(); ++lane) load_block(messages[lane], index, blocks, lane);
    compress_blocks(state, blocks);
    for (size_t lane = 0; lane < messages.size(); ++lane) {
      if (index + 1 != padded_blocks(messages[lane])) continue;
      digests[lane] = std::bit_cast<Md5>(std::array{state[0][lane], state[1][lane], state[2][lane], state[3][lane]});
    }
  }
}

}  // namespace

std::vector<Md5> md5_of_each(std::span<const std::string_view> messages) {
  std::vector<Md5> digests(messages.size());
  for (size_t first = 0; first < messages.size(); first += lane_count) {
    const std::span group = messages.subspan(first, std::min(lane_count, messages.size() - first));
    if (group.size() >= min_lanes) {
      digest_in_lanes(group, std::span(digests).subspan(first));
    } else {
      std::ranges::transform(group, &digests[first], md5);
    }
  }
  return digests;
}

}  // namespace tailrace
