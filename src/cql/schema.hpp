#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cql/type.hpp"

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

  bool operator==(const Table&) const = default;
};

inline constexpr size_t max_schema_bytes = 4 << 20;

/// The table that a CQL script creates; `wanted` chooses among several. Other statements are passed over.
/// Throws `Errc::invalid_argument`, naming the line.
Table parse_table(std::string_view script, std::string_view wanted = {});

std::string to_cql(const Table& table);

/// A name, in quotes if it needs them.
std::string quote_name(std::string_view name);
/// With its keyspace, if it has one.
std::string qualified_name(const Table& table);

}  // namespace tailrace::cql
