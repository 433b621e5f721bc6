#pragma once

#include "cql/session.hpp"

namespace tailrace::cql {

struct LiveTable {
  Table table;
  /// And not in Cassandra.
  bool is_keyspaces = false;
};

/// The table as the server has it now, without its options. Waits for one that Keyspaces is still creating.
/// Throws `Errc::not_found`.
Task<LiveTable> describe_table(Session& session, std::string keyspace, std::string name);

}  // namespace tailrace::cql
