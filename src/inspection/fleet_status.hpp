#pragma once

#include <map>
#include <string>
#include <vector>

#include "metadata/tables.hpp"

namespace tailrace::inspection {

/// A fleet as seen from outside at one moment.
struct FleetStatus {
  bool single_table = true;
  metadata::TableContents table;
  WallTime time;
  /// Empty if it is not known.
  std::string stream;
  /// By lease key: how long the oldest record after the checkpoint has waited. Absent where it could not be measured.
  std::map<std::string, Duration> lag;
  /// In plain words, each with what to do about it.
  std::vector<std::string> problems;

  std::optional<std::string> leader() const;
};

/// Writes nothing, and reads each shard once. An empty `stream` means the one that the table names.
Task<FleetStatus> inspect(metadata::Tables& tables, aws::Client& kinesis, std::string stream, Duration report_interval);

}  // namespace tailrace::inspection
