#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "aws/cql/type.hpp"

namespace tailrace::cql {

struct Column {
  std::string name;  ///< Lower case unless it was quoted.
  Type type;
  bool is_static = false;
  bool descending = false;

  bool operator==(const Column&) const = default;
};

struct Table {
  std::string keyspace;
  std::string name;
  std::vector<Column> columns;
  std::vector<size_t> partition_key;  ///< Positions in `columns`.
  std::vector<size_t> clustering;
  std::vector<std::string> options;  ///< As written, apart from the clustering order.
  bool has_ttl = false;
  bool has_client_timestamps = false;
  /// Units a second, if the table is provisioned: what it has, or the most that auto scaling may give it.
  std::optional<uint64_t> max_write_units, max_read_units;
  /// A sentence for each statement of its script that may bear on it, and that could not be applied.
  std::vector<std::string> unapplied;

  bool operator==(const Table&) const = default;
};

inline constexpr size_t max_schema_bytes = 4 << 20;

/// The table as a CQL script leaves it; `wanted` chooses among several.
/// Throws `Errc::invalid_argument`, naming the line, for a mistake in that table's own statements.
Table parse_table(std::string_view script, std::string_view wanted = {});
/// Any name that is not a built-in type is taken for a user's. Throws `Errc::invalid_argument`.
Type parse_type(std::string_view text);

std::string to_cql(const Table& table);
/// The position of a column that the user has named. Throws `Errc::invalid_argument`, with the nearest name.
size_t find_column(const Table& table, std::string_view name);

/// A name, in quotes if it needs them.
std::string quote_name(std::string_view name);
/// A string constant.
std::string quote_text(std::string_view text);
/// The quoted names of all the columns, or of those at `positions`, with commas between them.
std::string column_list(const Table& table);
std::string column_list(const Table& table, const std::vector<size_t>& positions);
/// With its keyspace, if it has one.
std::string qualified_name(const Table& table);

}  // namespace tailrace::cql
