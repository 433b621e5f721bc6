#pragma once

#include "aws/cql/session.hpp"

namespace tailrace::cql {

struct LiveTable {
  Table table;
  /// False if the server is Apache Cassandra.
  bool is_keyspaces = false;
};

/// A catalogue's reply need not have just the columns that were asked for, in that order, so they are found by name.
/// Throws `Errc::corrupt_data` if there is none of that name.
size_t column_named(const Rows& rows, std::string_view name);
const Cell& cell_named(const Rows& rows, size_t row, std::string_view name);

/// Runs a query on a system table, whose two variables are the keyspace and the name of `table`. Returns the refusal if
/// the server has no such system table or denies it, and throws any other failure.
Task<Result<Rows>> try_system_query(Session& session, const Table& table, std::string query);

/// The table as the server has it now, without its options. Waits for one that Keyspaces is still creating.
/// Throws `Errc::not_found`.
Task<LiveTable> describe_table(Session& session, std::string keyspace, std::string name);

}  // namespace tailrace::cql
