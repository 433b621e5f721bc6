#pragma once

#include <optional>
#include <string>
#include <vector>

#include "advisor/input_notes.hpp"
#include "advisor/operation.hpp"
#include "advisor/request_fields.hpp"

namespace tailrace::keys {

/// Turns rows into Traffic: a request for each table or index that a row reaches, and its candidate columns' values.
/// A call that throws adds nothing.
class Collector {
 public:
  Collector(const TargetModel& model, const Options& options);

  /// A row whose fields say what it requests, and when.
  void add_request(const Row& row, RowPlace place);
  /// Returns false, and adds nothing, if it may lack its key and does, or if it names an index that is not there.
  bool add(const Operation& operation, RowPlace place);

  // Of the latest write.
  /// With its entries in local indexes, which share its limit.
  uint64_t latest_item_bytes() const;
  std::vector<std::string> latest_primary_key() const;
  /// Nothing if it lacks a part of that.
  std::optional<uint64_t> digest_of_latest_primary_key() const;

  RequestFields fields;
  Traffic traffic;
  QuotaChecker quotas;
  InputNotes input_notes;

 private:
  bool add_found(const Operation& operation, RowPlace place);
  bool read_keys(const Operation& operation);
  bool read_key_of_named_index(const Operation& operation);
  void measure(const Operation& operation, std::optional<uint64_t> stated_bytes, RowPlace place);
  void log_requests(const Operation& operation, bool is_unsized);
  void choose_candidate_columns(const Row& row);
  void add_candidate_column(const std::string& name);
  void hash_candidate_columns(const Operation& operation);

  const TargetModel& model_;
  const Options& options_;
  bool has_chosen_columns_;
  // Of the latest row.
  Values values_;
  /// For each key schema. Empty where the row makes no request.
  std::vector<std::string> keys_;
  /// For each key schema, and then each local index.
  std::vector<WriteSize> sizes_;
};

}  // namespace tailrace::keys
