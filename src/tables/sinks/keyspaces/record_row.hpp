#pragma once

#include "aws/cql/catalog.hpp"
#include "tables/rows/field_finder.hpp"
#include "tables/rows/keyspaces_size.hpp"
#include "tables/sinks/destination.hpp"
#include "tables/sinks/value_source.hpp"
#include "tables/write_shards/rule.hpp"

namespace tailrace::sinks {

/// How records become the rows of one version of a table. Threads can share it.
struct RowMapping {
  /// Throws `Errc::invalid_argument` unless the options suit the table. `seen` outlasts the table's versions.
  RowMapping(cql::LiveTable live, const KeyspacesSinkOptions& options,
             std::shared_ptr<keys::SeenFields> seen = std::make_shared<keys::SeenFields>());

  /// With a variable for each column.
  std::string insert_statement() const;
  /// Whether the key has `@position` in it, which gives each record a row of its own.
  bool keys_by_position() const;
  bool keeps_whole_record() const;

  cql::Table table;
  bool is_keyspaces;
  write_shards::Rule sharding;
  /// For each column, the source that the user named, if any.
  std::vector<std::optional<ValueSource>> sources;
  /// For ExpectedFields.
  std::multimap<std::string, std::string> expected_fields;
  std::vector<std::optional<std::chrono::nanoseconds>> time_units;
  keys::KeyspacesSizer sizer;
  std::shared_ptr<keys::SeenFields> seen_fields;
};

struct EncodedRow {
  cql::Values values;
  uint32_t units = 0;
  std::string sequence;
  std::vector<std::string> unused_fields;
};

/// Converts one record at a time, reusing its buffers.
class RowEncoder {
 public:
  explicit RowEncoder(std::shared_ptr<const RowMapping> mapping);

  /// Throws if the record can never be stored. The other calls describe the record that this was given last.
  void encode(const SourceRecord& source);

  EncodedRow row() const;
  Route route() const;
  /// What each column was filled from.
  std::span<const keys::Field* const> fields() const { return fields_; }
  /// The paths of the record's fields that have no place in the row.
  std::vector<std::string> unused_fields() const;

 private:
  /// The same for all records that must be written in order.
  std::string sequence() const;
  void fill_from_source(size_t column, const SourceRecord& source);
  void fill(size_t column, const keys::Field& field);
  void fill(size_t column, std::string text);
  void require_value(size_t column) const;
  void check_and_measure();

  std::shared_ptr<const RowMapping> mapping_;
  keys::JsonRowParser parser_;
  keys::FieldFinder finder_;
  keys::Row row_;

  /// The fields of the record that some column reads.
  std::span<const keys::Field* const> found_;

  // By column.
  std::vector<std::optional<SourceReader>> readers_;
  std::vector<const keys::Field*> fields_;
  std::vector<cql::Cell> cells_;
  /// For values that are not in the JSON.
  std::vector<std::pair<std::string, keys::Field>> generated_;
  /// Members that a user-defined type lacks.
  std::vector<std::string> left_out_;
  uint32_t units_ = 0;
};

}  // namespace tailrace::sinks
