#pragma once

#include "aws/cql/catalog.hpp"

namespace tailrace::cql {

/// A short named text that is kept with a table, and goes when the table is dropped. Keyspaces has tags for this, and
/// documents no way to alter a comment. Cassandra has no tags, so there it is `[NAME VALUE]` in the table's comment.
class TableLabel {
 public:
  static Task<TableLabel> read(Session& session, const LiveTable& live, std::string name);

  const std::optional<std::string>& value() const { return value_; }
  /// Why the server would not say whether the table has it.
  const std::optional<Error>& refusal() const { return refusal_; }
  /// The ALTER TABLE that sets it. `value` may hold letters, digits, blanks and `+-=._:/`, and 256 of them.
  std::string statement(std::string_view value) const;

 private:
  std::string table_;
  std::string name_;
  bool is_tag_ = false;
  /// Without the label.
  std::string comment_;
  std::optional<std::string> value_;
  std::optional<Error> refusal_;
};

}  // namespace tailrace::cql
