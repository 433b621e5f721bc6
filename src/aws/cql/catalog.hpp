#pragma once

#include "aws/cql/session.hpp"
#include "base/json.hpp"

namespace tailrace::cql {

struct LiveTable {
  Table table;
  /// False if the server is Apache Cassandra.
  bool is_keyspaces = false;
  /// In seconds, or 0.
  int32_t default_time_to_live = 0;
  /// Keyspaces' own settings, such as `capacity_mode`. Null on Cassandra.
  JsonDocument custom_properties{"null"};
};

/// A catalogue's reply need not have just the columns that were asked for, in that order, so they are found by name.
/// Throws `Errc::corrupt_data` if there is none of that name.
size_t column_named(const Rows& rows, std::string_view name);

/// The table as the server has it now, without its options. Waits for one that Keyspaces is still creating.
/// Throws `Errc::not_found`.
Task<LiveTable> describe_table(Session& session, std::string keyspace, std::string name);

/// The table's row in Keyspaces' `system_schema_mcs.autoscaling`, as an object that is empty without auto scaling.
/// Returns the refusal if the server denies it.
Task<Result<JsonDocument>> read_auto_scaling(Session& session, const Table& table);

/// A short named text that is kept with a table, and goes when the table is dropped. Keyspaces has tags for this, and
/// documents no way to alter a comment. Cassandra has no tags, so there it is `[NAME VALUE]` in the table's comment.
struct TableLabel {
  static Task<TableLabel> read(Session& session, const LiveTable& live, std::string name);

  /// The ALTER TABLE that sets it. `text` may hold letters, digits, blanks and `+-=._:/`, and 256 of them.
  std::string statement(const LiveTable& live, std::string_view text) const;

  std::string name;
  std::optional<std::string> value{};
  /// Set if the server would not say whether the table has the label.
  std::optional<Error> refusal{};
  /// The rest of Cassandra's comment, which setting the label must keep.
  std::string other_comment{};
};

}  // namespace tailrace::cql
