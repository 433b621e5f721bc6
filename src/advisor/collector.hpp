#pragma once

#include <optional>
#include <string>
#include <vector>

#include "advisor/input_notes.hpp"
#include "advisor/request_fields.hpp"

namespace tailrace::keys {

/// Turns rows into Traffic: a request for each table or index that a row reaches, and its candidate columns' values.
class Collector {
 public:
  Collector(const TargetModel& model, const Options& options);

  /// Adds nothing if it throws. A stream's record has an `arrival` time.
  void add(const Row& row, uint64_t line, std::optional<Time> arrival = {});

  RequestFields fields;
  Traffic traffic;
  QuotaChecker quotas;
  InputNotes input_notes;

 private:
  void read_keys(const Row& row, Values values, bool is_read);
  void choose_candidate_columns(const Row& row, Values values);
  void add_candidate_column(const std::string& name);
  void hash_candidate_columns(Values values, bool is_read);

  const TargetModel& model_;
  const Options& options_;
  // Of the latest row, for each key schema. The key is empty where the row makes no request.
  std::vector<std::string> keys_;
  std::vector<WriteSize> sizes_;
};

}  // namespace tailrace::keys
