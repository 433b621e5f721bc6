#pragma once

#include <cstdint>

#include "aws/dynamodb/item_size.hpp"

/// The limits and units of capacity, which Keyspaces and DynamoDB share.
namespace tailrace::keys {

// What one partition, or one shard of a stream, serves in a second.
inline constexpr uint32_t partition_write_units = 1000;
inline constexpr uint32_t partition_read_units = 3000;
inline constexpr uint32_t shard_records = 1000;
inline constexpr uint32_t shard_bytes = 1 << 20;

// For a whole table: how long unused capacity is banked, and its default limits in units a second.
inline constexpr uint32_t burst_seconds = 300;
inline constexpr uint32_t new_on_demand_write_units = 4000;
inline constexpr uint32_t new_on_demand_read_units = 12'000;
inline constexpr uint32_t default_table_units = 40'000;

constexpr uint64_t divide_up(uint64_t amount, uint64_t step) { return (amount + step - 1) / step; }

using dynamodb::read_units;
using dynamodb::write_units;

}  // namespace tailrace::keys
