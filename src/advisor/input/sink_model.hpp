#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "advisor/input/item_row.hpp"
#include "advisor/target_model.hpp"
#include "tables/rows/field_finder.hpp"
#include "tables/sinks/dynamodb/record_item.hpp"
#include "tables/sinks/keyspaces/record_row.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// What a sink would store for each record, from the sink's own code. It contacts nothing.
class SinkModel {
 public:
  /// Throws `Errc::invalid_argument` unless `Options::via_sink` suits the table.
  SinkModel(const TargetModel& model, const Options& options);

  struct MadeUpRecord {
    Record record;
    Time time;
    /// The row says that it is a read, and so is nothing for the sink.
    bool is_read = false;
  };

  /// For a row of a file, which does not say where in a stream it was. `text` is its JSON, or empty for CSV. Valid
  /// until the next call.
  MadeUpRecord record_of(const Row& row, std::string_view text);
  /// From the row's fields.
  Time time_in(const Row& row);

  /// The write for a record, valid until the next call. Throws if the sink could not store it.
  Operation write_of(const ShardInfo& shard, const Record& record);
  bool reads_before_writing() const { return dynamodb_ && dynamodb_->merges; }

  std::vector<std::string> assumptions() const;
  std::vector<std::string> blind_spots() const;

 private:
  sinks::RecordItem merged_into_row(sinks::RecordItem record, const sinks::SourceRecord& source);
  Item as_stored(sinks::RecordItem row, Operation& write);
  Image keyspaces_row(const sinks::SourceRecord& source);

  const TargetModel& model_;
  const Options& options_;
  std::shared_ptr<sinks::RecordGroup> group_ = std::make_shared<sinks::RecordGroup>();

  FieldFinder finder_;
  size_t time_slot_, operation_slot_, key_slot_, stand_in_key_slot_;
  bool key_needs_partition_key_ = false;
  bool key_needs_shard_ = false;

  std::string data_, sequence_number_;
  bool has_made_up_records_ = false;
  uint64_t numbered_records_ = 0;

  std::shared_ptr<const sinks::ItemMapping> dynamodb_;
  std::optional<sinks::ItemEncoder> item_encoder_;
  ItemStoreOptions store_;
  items::Room room_;
  ItemRow item_row_;
  /// What earlier merges have made, by primary key, and about how much memory that takes.
  std::unordered_map<std::string, Item> merged_rows_;
  uint64_t merged_bytes_ = 0;
  bool forgot_rows_ = false;
  uint64_t partitioned_records_ = 0;
  uint64_t chunk_bytes_ = 0;

  std::optional<sinks::RowEncoder> row_encoder_;
  std::vector<std::string> field_names_;  ///< By column.
  Row row_;
};

}  // namespace tailrace::keys
