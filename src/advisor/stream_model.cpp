#include <algorithm>

#include <fmt/format.h>

#include "advisor/target_model.hpp"
#include "base/require.hpp"
#include "base/text.hpp"
#include "tables/rows/keyspaces_size.hpp"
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

class StreamModel final : public TargetModel {
 public:
  explicit StreamModel(std::string_view key_field) {
    service = Service::kinesis;
    columns.push_back({.name = std::string(key_field)});
    key_schemas.push_back({.name = "partition keys", .partition_key = {0}});
    assumptions = {
        "Each row is one record, placed by the MD5 of its key. Aggregation would lower the number of records, and "
        "an explicit hash key would move them.",
        "Keys, and better keys, are judged as if each had a shard to itself. Only the table of shards adds up the "
        "keys that share one."};
  }

  void measure(const Write& write, std::span<WriteSize> sizes, QuotaChecker& quotas) const override {
    const std::string_view key = write.values[0]->text;
    sizes[0] = {write.stated_bytes.value_or(data_size(*write.item.row)) + key.size()};
    quotas.check("partition key characters", 256, count_characters(key));
    quotas.check("record bytes, unless the stream allows more", 1 << 20, sizes[0].bytes);
  }

  std::optional<ChangedSchema> apply(const KeyChange& change) const override {
    const KeySuffix suffix = key_suffix(change);
    const std::string& key = columns.front().name;
    return ChangedSchema{.partition_key = {key + "#" + suffix.name},
                         .definition = fmt::format("partition key = {} + \"#\" + {}", key, suffix.formula),
                         .added_bytes = 1 + suffix.bytes};
  }

  std::string schema(std::span<const KeyChange> /*changes*/,
                     std::span<const RaisedCapacity> /*capacity*/) const override {
    return {};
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
  auto model = std::make_shared<StreamModel>(key_field);
  for (const StreamShard& shard : shards) model->shards.emplace_back(first_hash_key(shard), shard.id);
  std::ranges::sort(model->shards);
  require_valid(!model->shards.empty() && model->shards.front().first == 0, "no shard starts at hash key 0",
                "give every open shard of the stream");
  return Target(std::move(model));
}

Target Target::stream(uint32_t shard_count, std::string_view key_field) {
  require_valid(shard_count > 0 && shard_count <= max_shards, "a stream has from 1 to 1,000,000 shards");
  auto model = std::make_shared<StreamModel>(key_field);
  const HashKey width = (~HashKey{0} / shard_count) + 1;
  for (uint32_t i = 0; i < shard_count; ++i) model->shards.emplace_back(width * i, fmt::format("shardId-{:012}", i));
  return Target(std::move(model));
}

}  // namespace tailrace::keys
