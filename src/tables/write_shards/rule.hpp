// Write sharding spreads one hot key over several partitions, by a number in the partition key. This folder has the
// whole rule: which shard a row gets (here, and `keys::calculated_shard` in token.cpp), and how a table records it
// (label.hpp, and for Keyspaces recorded.hpp).
//
// All of it is a stored format. Rows lie in users' tables under the shard that it gave them, and a reader asks only
// that shard for them, so any change to a result would hide or duplicate existing rows.
#pragma once

#include "aws/cql/schema.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::write_shards {

/// Throws `Errc::invalid_argument` if it could suit no table.
void check_sharding(const WriteSharding& sharding);
/// The same for a sink, which must also know what chooses a shard.
void check_writers_sharding(const WriteSharding& sharding);

/// The shard that `@random` chooses. It is the same in every delivery, so that a replay overwrites its own row.
uint32_t random_shard(const Record& record, uint32_t shards);

/// A key in DynamoDB is one value, so there the shard is appended to it.
std::string key_with_shard(std::string_view key, uint32_t shard);

/// A WriteSharding that has been checked against a CQL table, with its columns as positions in that table.
struct Rule {
  /// Throws `Errc::invalid_argument` unless it suits the table.
  Rule(const WriteSharding& sharding, const cql::Table& table);

  /// The shard of a row whose column `calculated_from` holds these bytes.
  uint32_t shard_of_value(std::string_view cell) const;
  uint32_t shard_of_position(const Record& record) const { return random_shard(record, shards); }

  /// Without sharding this is 1, and there is no column.
  uint32_t shards = 1;
  std::optional<size_t> column;
  std::optional<size_t> calculated_from;
};

}  // namespace tailrace::write_shards
