#pragma once

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "advisor/input/aws_records.hpp"
#include "advisor/input/gathered.hpp"
#include "advisor/input/sink_model.hpp"
#include "advisor/input/sink_reads.hpp"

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
  // Of a scan.
  void add_item(Item item);
  void add_item(std::string_view json);
  void add_blind_spot(std::string sentence) { blind_spots_.push_back(std::move(sentence)); }

  /// Ends the input, and throws if it has nothing to report on. Gives the report what there is to say of the input.
  void conclude(Report& report);

  const TargetModel& model() const { return *model_; }
  const Options& options() const { return options_; }
  const InputCounts& counts() const { return gathered_.counts; }
  Collector& requests() { return *gathered_.requests; }
  Collector& items() { return gathered_.items; }
  bool assumes_rates() const { return options_.writes_per_second || options_.reads_per_second; }

 private:
  /// Calls `add`, and deals with what it throws as the options say.
  void guarded(const auto& place, const auto& add);
  /// The same for the next `noun` of a sample or a scan.
  void guarded_in(std::string_view whole, std::string_view noun, const auto& add);
  void add_row(const Row& row, std::string_view text);
  void add_row_as_item(const Row& row);
  bool add_if_wrapped_record(const Row& row);
  void add_stream_record(const ShardInfo& shard, const Record& record, Time arrival);
  void add_through_sink(SinkModel& sink, const ShardInfo& shard, const Record& record, Time time);
  void parse_for_stream(const Record& record);
  size_t score_header(const Row& header) const;
  RequestFields::Required required_headings() const { return {.key = !sink_, .time = !rows_are_items_}; }

  std::shared_ptr<const TargetModel> model_;
  Options options_;
  bool rows_are_items_;
  bool recognises_records_;
  std::optional<SinkModel> sink_;
  std::optional<SinkReads> sink_reads_;
  Gathered gathered_{*model_, options_};
  AwsRecords aws_records_{*model_, options_, gathered_};
  std::vector<std::string> blind_spots_;
  uint64_t rows_seen_ = 0;
  JsonRowParser json_;
  Row row_;
};

}  // namespace tailrace::keys
