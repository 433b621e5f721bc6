#pragma once

#include <bitset>
#include <string>
#include <utility>
#include <vector>

#include "advisor/request_fields.hpp"

namespace tailrace::keys {

/// Tells the user how the traffic's fields were understood, and what the schema has that the traffic never showed.
class InputNotes {
 public:
  InputNotes(const TargetModel& model, const Options& options, const RequestFields& fields, const Traffic& traffic)
      : model_(model), options_(options), fields_(fields), traffic_(traffic), forms_(model.columns.size()) {}

  /// `bytes` is the write's size in the table.
  void observe_write(const Row& row, Values values, uint64_t bytes);

  /// Whether a write had a value of this form for the column. It is kept up to date only for DynamoDB.
  bool has_seen(size_t column, Field::Form form) const { return forms_[column][std::to_underlying(form)]; }

  /// Throws if the options name a field that no row had.
  std::vector<std::string> notes() const;
  /// What was not seen, and could change the verdict.
  std::vector<std::string> blind_spots() const;

 private:
  bool was_written(size_t column) const { return forms_[column].any(); }
  void require_field(const std::string& field, size_t slot) const;
  std::vector<std::string> nested_fields_used() const;
  std::vector<std::string> unwritten_columns() const;

  const TargetModel& model_;
  const Options& options_;
  const RequestFields& fields_;
  const Traffic& traffic_;
  /// By column, and then by `Field::Form`.
  std::vector<std::bitset<8>> forms_;
  bool all_were_written_ = false;
  /// The largest of the fields that no column takes, in a write that they would have made cost more.
  std::string large_unused_field_;
};

}  // namespace tailrace::keys
