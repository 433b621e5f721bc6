#pragma once

#include <set>
#include <string>

#include "base/logger.hpp"
#include "tables/sinks/dynamodb/record_item.hpp"

namespace tailrace::sinks {

/// Logs how the items that are stored may differ from what the user expects. Each thing is said once.
class ItemWarnings {
 public:
  ItemWarnings(Logger log, std::string table) : log_(std::move(log)), table_(std::move(table)) {}

  /// An item keeps its whole record, and a sparse index is common, so a field that is never seen does not end the run.
  /// Only the first call looks.
  void about_unseen_fields(const ItemMapping& mapping, const keys::SeenFields& seen_fields);
  /// Values that were altered, and a TTL that has no effect. `ttl` is its name.
  void about_values(const RecordItem& row, const std::string& ttl);

 private:
  void warn_once(const std::string& what);

  Logger log_;
  std::string table_;
  bool has_looked_for_fields_ = false;
  std::set<std::string> logged_;
};

}  // namespace tailrace::sinks
