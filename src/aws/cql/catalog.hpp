#pragma once

#include "aws/cql/session.hpp"

namespace tailrace::cql {

struct LiveTable {
  Table table;
  /// And not in Cassandra.
  bool is_keyspaces = false;
};

/// A catalogue's reply need not have just the columns that were asked for, in that order, so they are found by name.
/// Throws `Errc::corrupt_data` if there is none of that name.
size_t column_named(const Rows& rows, std::string_view name);
const Cell& cell_named(const Rows& rows, size_t row, std::string_view name);

/// The table as the server has it now, without its options. Waits for one that Keyspaces is still creating.
/// Throws `Errc::not_found`.
Task<LiveTable> describe_table(Session& session, std::string keyspace, std::string name);

}  // namespace tailrace::cql
