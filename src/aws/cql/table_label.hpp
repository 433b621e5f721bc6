#pragma once

#include "aws/cql/catalog.hpp"

namespace tailrace::cql {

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
