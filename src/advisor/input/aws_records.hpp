#pragma once

#include <optional>
#include <string>

#include "advisor/input/change_record.hpp"
#include "advisor/input/cloudtrail.hpp"
#include "advisor/input/gathered.hpp"
#include "advisor/input/table_choice.hpp"
#include "tailrace/error.hpp"

namespace tailrace::keys {

/// Recognises AWS's own records among the rows, and gathers what they describe.
class AwsRecords {
 public:
  AwsRecords(const TargetModel& model, const Options& options, Gathered& gathered);

  /// Returns false for a plain row. `arrival` is the time of a stream's record.
  bool add_if_known(const Row& row, std::optional<Time> arrival);
  void add_item(Item item) { gathered_.add_item(item_row_.show(std::move(item))); }

  /// Whether the options name a field of the record itself, which shows that it is meant to be a plain row.
  bool is_named_as_plain(const Row& row);

  /// Keeps the latest row's failure if that row is of a table on trial, since the table may yet give way.
  bool keeps_failure(const Error& failure);
  void forget_failure() { is_failing_on_trial_ = false; }
  /// At the end: says which tables were taken and left, if that needs saying. Throws if none can be chosen, or the one
  /// that was has failed.
  std::optional<std::string> conclude() const;

 private:
  bool add_if_items(Members record);
  void add_typed_item(Members item);
  void add_change(const ChangeRecord& change, Members record, std::optional<Time> arrival);
  void add_event(Members event);
  /// Calls `add` if the table is the one that counts.
  void add_for_table(std::string_view table, Members record, const auto& add);

  const TargetModel& model_;
  const Options& options_;
  Gathered& gathered_;
  TableChoice tables_;
  std::optional<Error> failure_on_trial_;
  bool is_failing_on_trial_ = false;

  /// The first slot is that of `Options::time_field`, and each other one shows a plain row.
  FieldFinder named_fields_;
  bool has_named_fields_ = false;
  const Field* named_time_ = nullptr;
  ItemRow item_row_;
  CloudTrailReader cloudtrail_;
};

}  // namespace tailrace::keys
