#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "advisor/collector.hpp"
#include "advisor/contents.hpp"
#include "advisor/input/change_record.hpp"
#include "advisor/input/cloudtrail.hpp"
#include "advisor/input/input_counts.hpp"
#include "advisor/input/sink_model.hpp"
#include "advisor/input/table_choice.hpp"
#include "advisor/input/traffic_reader.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {

/// Takes all of an Advisor's input. It tells what each row is, and hands it to one of two Collectors: that of the
/// requests, or that of the table's items.
class Intake {
 public:
  /// Throws `Errc::invalid_argument` if the options are wrong.
  Intake(std::shared_ptr<const TargetModel> model, Options options);
  std::unique_ptr<Intake> empty_copy() const { return std::make_unique<Intake>(model_, options_); }

  /// `file` is empty if it has no name.
  void read(std::streambuf& input, std::string_view file);
  void add_record(const ShardInfo& shard, const Record& record, Time arrival);
  /// Of a scan.
  void add_item(Item item);
  void add_item(std::string_view json);
  void add_blind_spot(std::string sentence) { blind_spots_.push_back(std::move(sentence)); }

  /// Ends the input, and throws if it has nothing to report on. Gives the report what there is to say of the input.
  void conclude(Report& report);

  const TargetModel& model() const { return *model_; }
  const Options& options() const { return options_; }
  Collector& requests() { return *requests_; }
  Collector& items() { return items_; }
  bool assumes_rates() const { return options_.writes_per_second || options_.reads_per_second; }

 private:
  /// Calls `add`, and deals with what it throws as the options say.
  void guarded(const std::function<std::string()>& place, const auto& add);
  void add_row(const Row& row, std::string_view text);
  bool add_if_wrapped_record(Members row);
  void add_stream_record(const ShardInfo& shard, const Record& record, Time arrival);
  void add_through_sink(const ShardInfo& shard, const Record& record, Time time);
  bool add_if_from_aws(Members record, std::optional<Time> arrival);
  bool add_if_items(Members record);
  void add_typed_item(Members item);
  void add_change(const ChangeRecord& change, std::optional<Time> arrival);
  void add_logged(std::string_view table, const Operation& operation);
  /// Calls `add` if the table is the one that counts.
  void add_for_table(std::string_view table, const auto& add);
  void add_stored(const Image& item);
  void parse_for_stream(const Record& record);
  size_t score_header(const Row& header) const;
  RequestFields::Required required_headings() const;
  void require_rows() const;

  std::shared_ptr<const TargetModel> model_;
  Options options_;
  bool rows_are_items_;
  std::optional<SinkModel> sink_;
  /// It is replaced when a table on trial gives way.
  std::unique_ptr<Collector> requests_ = std::make_unique<Collector>(*model_, options_);
  Collector items_{*model_, options_};
  LargeItems large_items_{model_->service, options_};
  TableChoice tables_{model_->key_schemas.front().name, options_.traffic_table};
  /// What the table on trial failed with. It is thrown only if that table stays.
  std::optional<Error> failure_on_trial_;
  InputCounts counts_;
  std::vector<std::string> blind_spots_;

  uint64_t rows_seen_ = 0;
  // Of the latest row.
  RowPlace place_;
  bool is_of_table_on_trial_ = false;
  bool can_be_skipped_ = true;

  JsonRowParser json_;
  Row row_;
  ItemRow item_row_;
  CloudTrailReader cloudtrail_;
};

}  // namespace tailrace::keys
