#pragma once

#include "cql/catalog.hpp"
#include "partitions/binder.hpp"
#include "partitions/keyspaces_size.hpp"
#include "sinks/destination.hpp"
#include "sinks/keyspaces_session.hpp"

namespace tailrace::sinks {

/// How records become the rows of one version of a table. It never changes, so threads can share it.
struct RowMapping {
  /// Throws `Errc::invalid_argument` unless the options suit the table.
  RowMapping(cql::LiveTable live, const KeyspacesSinkOptions& options);

  /// With a variable for each column.
  std::string insert_statement() const;

  cql::Table table;
  bool is_keyspaces;
  ShardRule sharding;
  /// For each column, a field or one of the sources that begin with `@`. Empty for the shard.
  std::vector<std::string> sources;
  std::vector<bool> is_built_in = std::vector<bool>(table.columns.size());
  keys::KeyspacesSizer sizer;
};

/// Converts one record at a time, reusing its buffers.
class RowEncoder {
 public:
  explicit RowEncoder(std::shared_ptr<const RowMapping> mapping);

  /// Throws if the record can never be stored. The other calls describe the record that this was given last.
  void encode(const Source& source);

  cql::Values values() const;
  uint32_t units() const { return units_; }
  Route route() const;
  /// The names of the record's own members that no column takes anything from.
  std::vector<std::string> unused_fields() const;

 private:
  void parse(std::string_view data);
  void fill(size_t column, const keys::Field& field);
  void fill(size_t column, std::string text);
  void require_value(size_t column) const;
  void weigh();

  std::shared_ptr<const RowMapping> mapping_;
  keys::JsonRowParser parser_;
  keys::Binder binder_;
  keys::Row row_;

  // By column.
  std::vector<const keys::Field*> fields_;
  std::vector<cql::Cell> cells_;
  /// For values that are not in the JSON.
  std::vector<std::pair<std::string, keys::Field>> made_;
  uint32_t units_ = 0;
};

}  // namespace tailrace::sinks
