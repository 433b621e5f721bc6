#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "aws/dynamodb/item_size.hpp"

/// The arithmetic of capacity and sharding, which Keyspaces and DynamoDB share.
namespace tailrace::keys {

inline constexpr uint32_t partition_write_units = 1000;
inline constexpr uint32_t partition_read_units = 3000;
inline constexpr uint32_t shard_records = 1000;
inline constexpr uint32_t shard_bytes = 1 << 20;

inline constexpr uint32_t burst_seconds = 300;
inline constexpr uint32_t new_on_demand_write_units = 4000;
inline constexpr uint32_t new_on_demand_read_units = 12'000;
inline constexpr uint32_t default_table_units = 40'000;

constexpr uint64_t divide_up(uint64_t amount, uint64_t step) { return (amount + step - 1) / step; }

using dynamodb::read_units;
using dynamodb::write_units;

/// Over how many shards a key must spread evenly to go from one utilisation of its partition to another.
uint32_t shards_needed(double utilisation, double target_utilisation);

/// Appends one column of a compound partition key, as Cassandra lays it out for hashing. At most 65,535 bytes.
void append_key_part(std::string& key, std::string_view part);
/// Removes the first column from such a key.
std::string_view take_key_part(std::string_view& key);

}  // namespace tailrace::keys
