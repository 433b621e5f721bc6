// Cassandra's Murmur3 token, and the shard that is calculated from it. Both are a stored format: see rule.hpp.
#include <bit>
#include <cstring>
#include <limits>
#include <memory>

#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

constexpr uint64_t murmur_c1 = 0x87c37b91114253d5;
constexpr uint64_t murmur_c2 = 0x4cf5ad432745937f;

uint64_t scramble_low(uint64_t word) { return std::rotl(word * murmur_c1, 31) * murmur_c2; }
uint64_t scramble_high(uint64_t word) { return std::rotl(word * murmur_c2, 33) * murmur_c1; }

uint64_t avalanche(uint64_t hash) {
  hash = (hash ^ (hash >> 33)) * 0xff51afd7ed558ccd;
  hash = (hash ^ (hash >> 33)) * 0xc4ceb9fe1a85ec53;
  return hash ^ (hash >> 33);
}

uint64_t whole_word(std::string_view bytes) {
  uint64_t word = 0;
  std::memcpy(&word, std::to_address(bytes.begin()), sizeof word);
  return std::endian::native == std::endian::little ? word : std::byteswap(word);
}

/// Cassandra sign-extends the bytes after the last whole block, which MurmurHash3 itself does not.
uint64_t tail_word(std::string_view bytes) {
  uint64_t word = 0;
  if (bytes.size() == sizeof word) {
    word = whole_word(bytes);
  } else {
    for (size_t i = bytes.size(); i-- > 0;) word = (word << 8) | static_cast<uint8_t>(bytes[i]);
  }
  // Each negative byte inverts all above it. The product counts, in each byte, the negative ones below.
  constexpr uint64_t each_byte = 0x0101'0101'0101'0101;
  const uint64_t negatives_below = ((word >> 7) & each_byte) * (each_byte << 8);
  return word ^ ((negatives_below & each_byte) * 0xff);
}

}  // namespace

int64_t murmur3_token(std::string_view bytes) {
  using Limits = std::numeric_limits<int64_t>;
  if (bytes.empty()) return Limits::min();
  const uint64_t length = bytes.size();
  uint64_t low = 0;
  uint64_t high = 0;
  for (; bytes.size() >= 16; bytes.remove_prefix(16)) {
    low = ((std::rotl(low ^ scramble_low(whole_word(bytes)), 27) + high) * 5) + 0x52dce729;
    high = ((std::rotl(high ^ scramble_high(whole_word(bytes.substr(8))), 31) + low) * 5) + 0x38495ab5;
  }
  if (bytes.size() > 8) high ^= scramble_high(tail_word(bytes.substr(8)));
  low ^= scramble_low(tail_word(bytes.substr(0, 8))) ^ length;
  high ^= length;
  low += high;
  high += low;
  const auto token = static_cast<int64_t>(avalanche(low) + avalanche(high));
  return token == Limits::min() ? Limits::max() : token;
}

uint32_t calculated_shard(std::string_view bytes, uint32_t shards) {
  if (shards == 0) throw Error(Errc::invalid_argument, "a key cannot have 0 shards");
  return static_cast<uint32_t>(static_cast<uint64_t>(murmur3_token(bytes)) % shards);
}

}  // namespace tailrace::keys
