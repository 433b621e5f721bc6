#pragma once

#include <mutex>

#include "base/time.hpp"
#include "tables/rows/seen_fields.hpp"
#include "tailrace/error.hpp"

namespace tailrace::sinks {

/// Tells a field that is rare from one that the user has misspelt, or has to name because it is nested. Until each such
/// field has been in some record, rows are stored but no checkpoint may pass them, and the run ends if that goes on
/// for too long. Any thread may call.
class ExpectedFields {
 public:
  explicit ExpectedFields(std::shared_ptr<const keys::SeenFields> seen_fields) : seen_fields_(std::move(seen_fields)) {}

  /// The fields that each column should get. Empty means one of the column's own name, which counts as missing only if
  /// the records have a nested field of that name instead.
  void expect(std::multimap<std::string, std::string> sources);
  /// Counts a record that has been searched for them.
  void count_record() { ++records_; }

  /// Names a field that no record has had, if there is one and there have been records.
  std::optional<Error> missing() const;
  /// Throws that error once so many records, or so much time, have gone by that it is no longer taken for rare.
  void throw_if_overdue(Instant now);

 private:
  std::shared_ptr<const keys::SeenFields> seen_fields_;
  std::atomic<uint64_t> records_ = 0;
  mutable std::mutex mutex_;
  std::multimap<std::string, std::string> sources_;
  std::optional<Instant> missing_since_;
};

}  // namespace tailrace::sinks
