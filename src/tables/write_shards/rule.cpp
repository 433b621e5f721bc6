#include "tables/write_shards/rule.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "aws/cql/value.hpp"
#include "base/require.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::write_shards {

void check_sharding(const WriteSharding& sharding) {
  constexpr uint32_t max_write_shards = 10'000;
  const bool is_calculated = !sharding.calculated_from.empty();
  require_valid(sharding.shards > 0 || (!is_calculated && !sharding.random),
                "write sharding needs the number of shards", "give --write-shards");
  require_valid(sharding.shards <= max_write_shards, "a key can have at most 10,000 shards");
  require_valid(!is_calculated || !sharding.random, "a shard is either calculated or random");
}

void check_writers_sharding(const WriteSharding& sharding) {
  check_sharding(sharding);
  require_valid(sharding.shards == 0 || sharding.random || !sharding.calculated_from.empty(),
                "nothing chooses the shard", "give --shard-by a column, or @random");
}

uint32_t random_shard(const Record& record, uint32_t shards) {
  return keys::calculated_shard(fmt::format("{}/{}", record.sequence_number(), record.sub_sequence_number()), shards);
}

std::string key_with_shard(std::string_view key, uint32_t shard) { return fmt::format("{}#{}", key, shard); }

Rule::Rule(const WriteSharding& sharding, const cql::Table& table) {
  check_sharding(sharding);
  if (sharding.shards == 0) return;
  shards = sharding.shards;
  column = cql::find_column(table, sharding.column);
  const cql::Kind kind = table.columns[*column].type.kind;
  std::string highest;
  require_valid(std::ranges::contains(table.partition_key, *column) &&
                    (cql::is_fixed_integer(kind) || kind == cql::Kind::varint) &&
                    cql::encode(kind, std::to_string(shards - 1), highest),
                fmt::format("the column '{}' cannot hold {} shards", sharding.column, shards),
                "make it an int in the partition key");
  if (sharding.calculated_from.empty()) return;
  calculated_from = cql::find_column(table, sharding.calculated_from);
  require_valid(!std::ranges::contains(table.partition_key, *calculated_from),
                fmt::format("a shard calculated from '{}' would spread nothing, as that is in the partition key",
                            sharding.calculated_from),
                "choose a column that differs within a key, such as a clustering column");
}

uint32_t Rule::shard_of_value(std::string_view cell) const { return keys::calculated_shard(cell, shards); }

}  // namespace tailrace::write_shards
