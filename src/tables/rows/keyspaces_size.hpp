#pragma once

#include <span>

#include "aws/cql/schema.hpp"
#include "tables/rows/row.hpp"

namespace tailrace::keys {

/// Counts towards storage and the row quota, but not towards throughput.
inline constexpr uint64_t row_metadata_bytes = 100;

/// No collection holds a null. A map or a set says the same without it, so there the sink leaves it out.
constexpr bool leaves_out_nulls(cql::Kind kind) { return kind == cql::Kind::map || kind == cql::Kind::set; }

/// The size of a blob that is written in hex after `0x`, or else in base64.
uint64_t blob_size(std::string_view text);

struct KeyspacesRowSize {
  uint64_t row = 0;          ///< 0 if only static columns are written.
  uint64_t static_data = 0;  ///< 0 if none is.
  uint64_t partition_key = 0;
  uint64_t clustering = 0;
  uint64_t regular_columns = 0;

  /// Calls `check` with each quota's name, its limit, and what the row has.
  void for_each_quota(bool has_ttl, auto check) const {
    check("row bytes, with metadata", 1 << 20, row + row_metadata_bytes);
    check("static data bytes", 1 << 20, static_data);
    check("partition key bytes", 2048, partition_key);
    check("clustering key bytes", 850, clustering);
    check("regular columns in one write", has_ttl ? 166U : 225U, regular_columns);
  }
};

/// Estimates the sizes of a table's rows, by the rules of the Amazon Keyspaces Developer Guide.
class KeyspacesSizer {
 public:
  explicit KeyspacesSizer(const cql::Table& table);

  /// `values` has a field for each column.
  KeyspacesRowSize size(std::span<const Field* const> values) const;

  // What a value of this size adds to a row, in each kind of column.
  uint64_t partition_key_column(uint64_t value) const { return (2 * value) + column_id_bytes_ + 3; }
  uint64_t clustering_column(uint64_t value) const;
  uint64_t regular_column(uint64_t value) const { return value + column_id_bytes_ + cell_overhead_; }

 private:
  enum class Role { partition_key, clustering, regular, static_column };

  std::vector<std::pair<Role, cql::Type>> columns_;
  uint64_t column_id_bytes_;
  uint64_t ttl_overhead_;
  uint64_t cell_overhead_;
};

}  // namespace tailrace::keys
