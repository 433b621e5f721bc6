#pragma once

#include <span>

#include "aws/cql/lexer.hpp"
#include "aws/cql/schema.hpp"

namespace tailrace::cql {

inline constexpr size_t max_columns = 4096;

/// The options after a table's WITH, as its CREATE and then its ALTER statements leave them.
class TableOptions {
 public:
  /// Takes one option, from its name on. It replaces an earlier one of that name, but Keyspaces changes its custom
  /// properties and its auto scaling an entry at a time.
  void set(std::span<const Lexeme> option);
  /// Fills in the table's options, and what follows from them. Throws if a capacity is not a number.
  void apply_to(Table& table) const;

 private:
  struct Entry {
    std::string name;
    std::span<const Lexeme> lexemes;
  };
  struct Option {
    std::string name;
    std::string text;
    /// Those of its map, or else the whole option as one without a name.
    std::vector<Entry> entries;
  };

  /// Empty if the option or its entry is absent.
  std::span<const Lexeme> entry_of(std::string_view option, std::string_view entry) const;
  /// The lexeme that follows `name` and a colon or an equals sign, within that entry of that option.
  const Lexeme* find(std::string_view option, std::string_view entry, std::string_view name) const;
  bool has_value(std::string_view option, std::string_view entry, std::string_view name, std::string_view value) const;
  /// `kind` is read or write. Where replicas differ, it is the lowest.
  std::optional<uint64_t> max_units(std::string_view kind) const;

  std::vector<Option> options_;
};

/// A table while the statements of a script are still changing it. Errors name the `line` that is given.
struct TableDraft {
  Column* find(std::string_view name);
  void add(Column column, size_t line);
  /// Throws if there is none.
  Column& existing(const std::string& name, size_t line);
  void drop(const std::string& name, size_t line);
  void rename(const std::string& from, const std::string& to, size_t line);
  /// Throws unless the key suits the columns.
  Table finish() const;

  /// Lacks its keys and options, which `finish` adds from the members below.
  Table table;
  /// Of its CREATE TABLE.
  size_t first_line = 1;
  std::vector<std::string> partition_key;
  std::vector<std::string> clustering;
  TableOptions options;
  /// The first mistake in its statements. It is thrown only if this table is the one that is wanted.
  std::optional<Error> fault;
};

/// The table that `wanted` names, or the only one. If there is none, `likely_cause` is thrown, or else an error that
/// lists the tables.
const TableDraft& choose_table(const std::vector<TableDraft>& drafts, std::string_view wanted,
                               const std::optional<Error>& likely_cause);

}  // namespace tailrace::cql
