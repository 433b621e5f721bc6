#pragma once

#include "aws/cql/catalog.hpp"
#include "base/logger.hpp"
#include "tables/write_shards/rule.hpp"

namespace tailrace::write_shards {

/// What a table records about its own write sharding, so that its writers and readers cannot disagree.
struct RecordedSharding {
  /// Throws if the table records something that this release cannot read.
  static Task<RecordedSharding> read(cql::Session& session, const cql::LiveTable& live);

  /// Throws `Errc::invalid_argument` if another is recorded. `given` need not say what chooses a shard.
  void require(const WriteSharding& given) const;

  std::string table;
  cql::TableLabel label{};
  /// Empty for a table that is not sharded, or whose writers have not recorded it.
  std::optional<WriteSharding> sharding{};
};

/// For a table that records nothing. Throws `Errc::invalid_argument` if one of a few rows, from several partitions, is
/// not where `given` would have put it.
Task<> check_rows_fit(cql::Session& session, const cql::Table& table, const WriteSharding& given);

enum class Recording { worth_trying, refused };

/// Throws unless a writer's sharding is the table's. If the table has none it records it, or warns that it cannot.
/// Pass the result to the next call, so that a writer which may not alter the table does not try every time.
Task<Recording> check_and_record(cql::Session& session, const cql::LiveTable& live, const WriteSharding& given,
                                 Recording recording, const Logger& log);

}  // namespace tailrace::write_shards
