// MD5 (RFC 1321) of several messages at once. One digest is a chain of dependent steps, which leaves most of a
// processor idle, and OpenSSL offers no other way.
//
// A function is compiled for AVX only as a part of one that asks for it, which is why those here must be inlined.
#include "base/md5_lanes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace tailrace {
namespace {

static_assert(std::endian::native == std::endian::little);

/// With fewer messages than this, OpenSSL is quicker.
constexpr size_t min_lanes = 3;
constexpr size_t block_bytes = 64;
constexpr size_t length_bytes = 8;

/// One 32-bit word of each message. Without AVX, 32 lanes would not fit in the registers.
using Lanes8 = uint32_t __attribute__((vector_size(8 * sizeof(uint32_t))));
using Lanes32 = uint32_t __attribute__((vector_size(32 * sizeof(uint32_t))));

using Block = std::array<char, block_bytes>;

size_t padded_blocks(std::string_view message) { return ((message.size() + length_bytes) / block_bytes) + 1; }

/// The message's last bytes, followed by the padding and its length, or whichever of these fall in this block.
[[gnu::always_inline]] inline void pad_block(std::string_view message, size_t index, Block& padded) {
  padded = {};
  const size_t start = index * block_bytes;
  if (start <= message.size()) padded[message.copy(padded.data(), block_bytes, start)] = '\x80';
  if (index + 1 != padded_blocks(message)) return;
  const uint64_t bits = uint64_t{8} * message.size();
  std::memcpy(&padded[block_bytes - length_bytes], &bits, length_bytes);
}

template <class Lanes>
std::array<Lanes, 64> sine_table() {
  std::array<Lanes, 64> table{};
  for (double angle = 0; Lanes& entry : table) entry += static_cast<uint32_t>(std::abs(std::sin(++angle)) * 0x1p32);
  return table;
}

template <class Lanes>
[[gnu::always_inline]] inline void compress_blocks(std::array<Lanes, 4>& state, const std::array<Lanes, 16>& blocks) {
  static const std::array<Lanes, 64> sines = sine_table<Lanes>();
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

template <class Lanes>
[[gnu::always_inline]] inline void digest_in_lanes(std::span<const std::string_view> messages, std::span<Md5> digests) {
  std::array<Lanes, 4> state{Lanes{} + 0x67452301U, Lanes{} + 0xefcdab89U, Lanes{} + 0x98badcfeU,
                             Lanes{} + 0x10325476U};
  std::array<Lanes, 16> blocks{};
  Block padded{};
  const auto [shortest, longest] = std::ranges::minmax(messages, {}, &std::string_view::size);
  for (size_t index = 0; index < padded_blocks(longest); ++index) {
    for (size_t lane = 0; lane < messages.size(); ++lane) {
      const bool is_whole = (index + 1) * block_bytes <= messages[lane].size();
      if (!is_whole) pad_block(messages[lane], index, padded);
      const char* bytes = is_whole ? &messages[lane][index * block_bytes] : padded.data();
#pragma GCC unroll 16
      for (size_t word = 0; word < blocks.size(); ++word) {
        uint32_t value = 0;
        std::memcpy(&value, bytes + (word * sizeof(value)), sizeof(value));
        blocks[word][lane] = value;
      }
    }
    compress_blocks(state, blocks);
    if (index + 1 < padded_blocks(shortest)) continue;
    for (size_t lane = 0; lane < messages.size(); ++lane) {
      if (index + 1 != padded_blocks(messages[lane])) continue;
      digests[lane] = std::bit_cast<Md5>(std::array{state[0][lane], state[1][lane], state[2][lane], state[3][lane]});
    }
  }
}

template <class Lanes>
[[gnu::always_inline]] inline std::vector<Md5> digest_in_groups(std::span<const std::string_view> messages) {
  constexpr size_t lane_count = sizeof(Lanes) / sizeof(uint32_t);
  std::vector<Md5> digests(messages.size());
  for (size_t first = 0; first < messages.size(); first += lane_count) {
    const std::span group = messages.subspan(first, std::min(lane_count, messages.size() - first));
    if (group.size() >= min_lanes) {
      digest_in_lanes<Lanes>(group, std::span(digests).subspan(first));
    } else {
      std::ranges::transform(group, &digests[first], md5);
    }
  }
  return digests;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::vector<Md5> digest_with_avx2(std::span<const std::string_view> messages) {
  return digest_in_groups<Lanes32>(messages);
}

[[gnu::target("avx512f")]] std::vector<Md5> digest_with_avx512(std::span<const std::string_view> messages) {
  return digest_in_groups<Lanes32>(messages);
}
#endif

}  // namespace

Simd widest_simd() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return Simd::avx512;
  if (__builtin_cpu_supports("avx2")) return Simd::avx2;
#endif
  return Simd::baseline;
}

std::vector<Md5> md5_of_each(std::span<const std::string_view> messages, [[maybe_unused]] Simd simd) {
#ifdef __x86_64__
  if (simd == Simd::avx512) return digest_with_avx512(messages);
  if (simd == Simd::avx2) return digest_with_avx2(messages);
#endif
  return digest_in_groups<Lanes8>(messages);
}

}  // namespace tailrace
