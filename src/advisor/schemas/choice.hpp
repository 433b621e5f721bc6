#pragma once

#include <functional>

#include "advisor/schemas/definition.hpp"

namespace tailrace::keys::schemas {

/// A table that a file has. Only its names are read until it is chosen, so a fault in it cannot stop another.
struct ListedTable {
  /// What the file calls it: a logical id, a resource address, or else its name.
  std::string id;
  /// Its name at AWS, if that is known and may be shown.
  std::string name{};
  /// Whatever else `--table` may call it.
  std::vector<std::string> aliases{};
  /// False if a condition leaves it out of the stack.
  bool is_created = true;
  std::function<TableDefinition()> read{};
};

struct TableList {
  std::vector<ListedTable> tables{};
  /// A clause for each part of the file that could not be read, and that may have more tables.
  std::vector<std::string> unread{};
  /// The error, if there is no table.
  std::string cause_if_empty{}, remedy_if_empty{};
};

/// Reads the table that `wanted` names, or the only one. Throws `Errc::invalid_argument`, listing the tables.
TableDefinition read_chosen_table(const TableList& list, std::string_view wanted);

}  // namespace tailrace::keys::schemas
