#pragma once

#include "aws/cql/table_label.hpp"
#include "base/logger.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::sinks {

/// Write sharding, by positions in a table's columns.
struct ShardRule {
  /// Throws `Errc::invalid_argument` unless it suits the table.
  ShardRule(const WriteSharding& sharding, const cql::Table& table);

  /// 1 without sharding.
  uint32_t shards = 1;
  std::optional<size_t> column;
  std::optional<size_t> calculated_from;
};

/// What a table says about its own write sharding.
class RecordedSharding {
 public:
  /// Throws if the table records something that this release cannot read.
  static Task<RecordedSharding> read(cql::Session& session, const cql::LiveTable& live);

  /// Empty for a table that is not sharded, or whose writers have not recorded it.
  const std::optional<WriteSharding>& sharding() const { return sharding_; }
  const cql::TableLabel& label() const { return label_; }

  /// Throws `Errc::invalid_argument` if another is recorded. `given` need not say what chooses a shard.
  void require(const WriteSharding& given) const;

 private:
  std::string table_;
  cql::TableLabel label_;
  std::optional<WriteSharding> sharding_;
};

/// For a table that records nothing. Throws `Errc::invalid_argument` if one of a few rows, from several partitions, is
/// not where `given` would have put it.
Task<> check_rows_fit(cql::Session& session, const cql::Table& table, const WriteSharding& given);

/// Makes sure that a writer's sharding is the table's, and records it if the table has none. If that fails it warns,
/// and returns whether it is worth another try. Without `may_record` it only checks.
Task<bool> agree_on_sharding(cql::Session& session, const cql::LiveTable& live, const WriteSharding& given,
                             bool may_record, const Logger& log);

}  // namespace tailrace::sinks
