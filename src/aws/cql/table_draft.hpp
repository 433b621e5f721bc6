#pragma once

#include "aws/cql/table_options.hpp"

namespace tailrace::cql {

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
};

}  // namespace tailrace::cql
