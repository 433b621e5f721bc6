// Write sharding spreads one hot key over several partitions, by a number in the partition key. This folder has the
// whole rule: which shard a row gets (here, and `keys::calculated_shard` in token.cpp), and how a table records it
// (recorded.hpp).
//
// All of it is a stored format. Rows lie in users' tables under the shard that it gave them, and a reader asks only
// that shard for them, so any change to a result would hide or duplicate existing rows.
#pragma once

#include "aws/cql/schema.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::write_shards {

/// A WriteSharding that has been checked against a table, with its columns as positions in that table.
struct Rule {
  /// Throws `Errc::invalid_argument` unless it suits the table.
  Rule(const WriteSharding& sharding, const cql::Table& table);

  /// The shard of a row whose column `calculated_from` holds these bytes.
  uint32_t shard_of_value(std::string_view cell) const;
  /// The shard that `@random` chooses. It is the same in every delivery, so that a replay overwrites its own row.
  uint32_t shard_of_position(const Record& record) const;

  /// Without sharding this is 1, and there is no column.
  uint32_t shards = 1;
  std::optional<size_t> column;
  std::optional<size_t> calculated_from;
};

}  // namespace tailrace::write_shards
