#include "source/shard.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace tailrace::source {

std::optional<__uint128_t> parse_key(std::string_view text) {
  if (text.empty()) return std::nullopt;
  __uint128_t key = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9' || __builtin_mul_overflow(key, 10, &key) ||
        __builtin_add_overflow(key, digit - '0', &key)) {
      return std::nullopt;
    }
  }
  return key;
}

std::optional<KeyRange> parse_key_range(std::string_view first, std::string_view last) {
  const auto low = parse_key(first);
  // moto, which many users test against, ends its last shard one past the highest key.
  const auto high = last == "340282366920938463463374607431768211456" ? KeyRange{}.last : parse_key(last);
  if (!low || !high || *low > *high) return std::nullopt;
  return KeyRange{*low, *high};
}

std::string shard_id_of(std::string_view name) {
  return all_digits(name) ? fmt::format("shardId-{:0>12}", name) : std::string(name);
}

std::vector<Shard> children_in(std::vector<Shard> listing, const std::string& parent_id) {
  std::erase_if(listing, [&](const Shard& shard) { return !std::ranges::contains(shard.parents, parent_id); });
  return listing;
}

bool listing_predates(std::span<const Shard> listing, std::string_view shard_id) {
  return std::ranges::all_of(listing, [&](const Shard& shard) { return shard.id < shard_id; });
}

}  // namespace tailrace::source
