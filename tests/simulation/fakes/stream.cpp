#include "simulation/fakes/stream.hpp"

#include <ranges>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "simulation/world/service.hpp"

namespace tailrace::simulation {
namespace {

constexpr HashKey last_hash_key = ~HashKey{0};
constexpr std::string_view sequence_prefix = "4967";
constexpr std::string_view sequence_suffix = "00000000000000000002";

}  // namespace

HashKey hash_of(std::string_view partition_key) {
  HashKey hash = 0;
  for (const char byte : md5(partition_key)) hash = (hash << 8) | static_cast<unsigned char>(byte);
  return hash;
}

HashKey parse_hash_key(std::string_view text) {
  if (text.empty() || !all_digits(text)) refuse_as_invalid("A hash key must be a decimal number");
  HashKey hash = 0;
  for (const char digit : text) {
    const auto units = static_cast<unsigned>(digit - '0');
    if (hash > (last_hash_key - units) / 10) refuse_argument("A hash key must be below 2^128");
    hash = (hash * 10) + units;
  }
  return hash;
}

std::string shard_id(size_t shard) { return fmt::format("shardId-{:012}", shard); }

std::optional<Sequence> Sequence::parse(std::string_view text) {
  if (text.size() != 56 || !text.starts_with(sequence_prefix) || !text.ends_with(sequence_suffix)) return std::nullopt;
  const auto place = parse_number<uint64_t>(text.substr(4, 20));
  const auto number = parse_number<size_t>(text.substr(24, 12));
  if (!place || !number) return std::nullopt;
  return Sequence{*number, *place};
}

std::string Sequence::text() const {
  return fmt::format("{}{:020}{:012}{}", sequence_prefix, ordinal, shard, sequence_suffix);
}

bool Quota::take(Duration now, size_t amount) {
  while (!uses_.empty() && uses_.front().first + 1s <= now) {
    used_ -= uses_.front().second;
    uses_.erase(uses_.begin());
  }
  if (used_ >= per_second_) return false;
  used_ += amount;
  uses_.emplace_back(now, amount);
  return true;
}

Stream::Stream(std::string stream_name, size_t shard_count, WallTime now) : name(std::move(stream_name)), created(now) {
  const HashKey width = ((last_hash_key - (shard_count - 1)) / shard_count) + 1;
  for (size_t index = 0; index < shard_count; ++index) {
    open(width * index, index + 1 == shard_count ? last_hash_key : (width * (index + 1)) - 1, {}, now);
  }
}

std::vector<size_t> Stream::open_shards() const { return std::views::values(open_) | std::ranges::to<std::vector>(); }

void Stream::open(HashKey first, HashKey last, const std::vector<size_t>& parents, WallTime now) {
  const size_t number = shards.size();
  shards.push_back({.number = number,
                    .first_hash = first,
                    .last_hash = last,
                    .parents = parents,
                    .opened = now,
                    .first_ordinal = next_ordinal_++});
  for (const size_t parent : parents) shards[parent].children.push_back(number);
  open_[first] = number;
}

void Stream::close(Shard& shard, WallTime now) {
  shard.closed = now;
  shard.last_ordinal = next_ordinal_++;
  open_.erase(shard.first_hash);
  resharded = true;
}

Sequence Stream::put(Shard& shard, std::string partition_key, std::string data, WallTime now) {
  shard.records.push_back({next_ordinal_, now, std::move(partition_key), std::move(data)});
  return {shard.number, next_ordinal_++};
}

void Stream::split(size_t shard, WallTime now, std::optional<HashKey> at) {
  Shard& parent = shards.at(shard);
  const HashKey middle = at.value_or(parent.first_hash + ((parent.last_hash - parent.first_hash) / 2) + 1);
  if (parent.closed) refuse_argument(shard_id(shard) + " has already been merged or split");
  if (middle <= parent.first_hash || middle > parent.last_hash) refuse_argument("NewStartingHashKey is out of range");
  close(parent, now);
  open(parent.first_hash, middle - 1, {shard}, now);
  open(middle, parent.last_hash, {shard}, now);
}

void Stream::merge(size_t shard, size_t adjacent, WallTime now) {
  Shard* low = &shards.at(shard);
  Shard* high = &shards.at(adjacent);
  if (low->first_hash > high->first_hash) std::swap(low, high);
  if (low->closed || high->closed) refuse_argument("A shard has already been merged or split");
  if (low == high || low->last_hash + 1 != high->first_hash) refuse_argument("The shards are not adjacent");
  close(*low, now);
  close(*high, now);
  open(low->first_hash, high->last_hash, {shard, adjacent}, now);
}

}  // namespace tailrace::simulation
