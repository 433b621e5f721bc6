#pragma once

#include "cql/session.hpp"
#include "tailrace/keyspaces.hpp"

namespace tailrace::sinks {

/// How long a table's schema is used before it is read again.
inline constexpr Duration schema_lifetime = 1min;

/// Contacts nothing. Throws `Errc::invalid_argument`.
cql::SessionOptions session_options(EventLoop& loop, const KeyspacesTable& table);

/// Write sharding, by positions in a table's columns.
struct ShardRule {
  /// Throws `Errc::invalid_argument` unless it suits the table.
  ShardRule(const WriteSharding& sharding, const cql::Table& table);

  /// 1 without sharding.
  uint32_t shards = 1;
  std::optional<size_t> column;
  std::optional<size_t> calculated_from;
};

/// Throws `Errc::invalid_argument`, with the nearest name.
size_t find_column(const cql::Table& table, std::string_view name);

}  // namespace tailrace::sinks
