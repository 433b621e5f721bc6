#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/sink_flags.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::cli {

/// The flags of `keys analyze`.
struct AnalyzeFlags {
  void declare(Command& command);
  /// `--key` without `=`: the table's key, where there is no schema. Empty if it was not given.
  std::string table_key() const;
  keys::Options advisor_options(keys::Service service) const;

  // The target.
  std::string schema, table, key_field = "partitionKey";
  std::vector<std::string> keys, indexes;
  std::optional<int64_t> shards;
  // The input.
  std::vector<std::string> traffic;
  std::string stream, from, until;
  bool scan = false;
  std::optional<double> scan_rate;
  std::optional<int64_t> scan_limit;
  KeyspacesFlags keyspaces;
  AwsOptions aws;
  // The output.
  std::string html;
  bool json = false, check = false;

 private:
  void declare_input(Command& command);
  SinkOptions sink_options(keys::Service service, std::optional<std::chrono::nanoseconds> time_unit) const;

  keys::Options options_;
  std::vector<std::string> fields_, prices_;
  std::optional<int64_t> top_, write_ceiling_, read_ceiling_, item_bytes_;
  std::optional<double> speedup_, target_utilisation_, ignored_rate_;
  std::string format_, time_unit_, consistency_, operation_field_ = "auto", writes_, reads_;
  bool via_sink_ = false;
  RowFlags rows_;
};

}  // namespace tailrace::cli
