#include <algorithm>

#include <fmt/format.h>

#include "advisor/store.hpp"
#include "base/text.hpp"
#include "tailrace/error.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {
namespace {

using kinesis::HashKey;

constexpr uint32_t max_shards = 1'000'000;

HashKey first_hash_key(const StreamShard& shard) {
  if (const auto key = source::parse_key(shard.starting_hash_key)) return *key;
  throw Error(Errc::invalid_argument,
              fmt::format("shard '{}' does not start at a 128-bit number", printable(shard.id)));
}

class StreamStore final : public Store {
 public:
  explicit StreamStore(std::string_view key_field) {
    service = Service::kinesis;
    columns.push_back({.name = std::string(key_field)});
    layouts.push_back({.name = "partition keys", .partition_key = {0}});
  }

  void weigh(const Write& write, std::span<Weight> weights, Quotas& quotas) const override {
    const std::string_view key = write.values[0]->text;
    weights[0] = {write.stated_bytes.value_or(data_size(write.row)) + key.size()};
    const auto characters = std::ranges::count_if(key, [](char c) { return (c & 0xc0) != 0x80; });
    quotas.check("partition key characters", 256, static_cast<uint64_t>(characters));
    quotas.check("record bytes, unless the stream allows more", 1 << 20, weights[0].bytes);
  }

  std::optional<Redesign> redesign(const Layout& /*layout*/, const Change& change) const override {
    const Suffix suffix = key_suffix(change);
    const std::string& key = columns.front().name;
    return Redesign{.partition_key = {key + "#" + suffix.name},
                    .definition = fmt::format("partition key = {} + \"#\" + {}", key, suffix.formula),
                    .added_bytes = 1 + suffix.bytes};
  }

  std::vector<std::string> assumptions() const override {
    return {
        "Each row is one record, placed by the MD5 of its key. Aggregation would lower the number of records, and "
        "an explicit hash key would move them.",
        "Keys, and better keys, are judged as if each had a shard to itself. Only the table of shards adds up the "
        "keys that share one."};
  }

 private:
  /// A line of `consume --format json` holds the record's data. Any other row is the data.
  static uint64_t data_size(const Row& row) {
    const Field* data = nullptr;
    bool has_sequence_number = false;
    row.for_each_member([&](const Field& member) {
      if (member.name == "data" || member.name == "Data") data = &member;
      has_sequence_number |= member.name == "sequenceNumber" || member.name == "SequenceNumber";
    });
    return data != nullptr && has_sequence_number ? blob_size(data->text) : row.bytes;
  }
};

}  // namespace

Target Target::stream(const std::vector<StreamShard>& shards, std::string_view key_field) {
  auto store = std::make_shared<StreamStore>(key_field);
  for (const StreamShard& shard : shards) store->shards.emplace_back(first_hash_key(shard), shard.id);
  std::ranges::sort(store->shards);
  if (store->shards.empty() || store->shards.front().first != 0) {
    throw Error(Errc::invalid_argument, "no shard starts at hash key 0", "give every open shard of the stream");
  }
  return Target(std::move(store));
}

Target Target::stream(uint32_t shard_count, std::string_view key_field) {
  if (shard_count == 0 || shard_count > max_shards) {
    throw Error(Errc::invalid_argument, "a stream has from 1 to 1,000,000 shards");
  }
  auto store = std::make_shared<StreamStore>(key_field);
  const HashKey width = (~HashKey{0} / shard_count) + 1;
  for (uint32_t i = 0; i < shard_count; ++i) store->shards.emplace_back(width * i, fmt::format("shardId-{:012}", i));
  return Target(std::move(store));
}

}  // namespace tailrace::keys
