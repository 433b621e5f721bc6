#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/item_flags.hpp"
#include "tailrace/dynamodb_sink.hpp"
#include "tailrace/keyspaces.hpp"
#include "tailrace/settings.hpp"

namespace tailrace::cli {

/// The table in `dynamodb://TABLE`. Nothing for any other URL.
std::optional<std::string> dynamodb_table_in(const std::string& url);

/// For either kind of table: how its keys are sharded, and what its times count.
class LayoutFlags {
 public:
  void declare(Command& command);
  bool any_given() const;
  WriteSharding sharding() const;
  TimeUnits time_units() const;

 private:
  std::optional<int64_t> shards_;
  std::string shard_by_;
  std::string shard_column_;
  std::vector<std::string> time_units_;
};

/// How to reach a Keyspaces table.
class KeyspacesFlags {
 public:
  void declare(Command& command);
  bool any_given() const;
  KeyspacesTable table(const std::string& url, const AwsOptions& aws) const;

 private:
  std::string tls_;
  std::string ca_bundle_;
  std::string username_;
  std::optional<int64_t> connections_;
  std::optional<int64_t> connection_rate_;
};

using SinkOptions = std::variant<std::monostate, DynamoDbSinkOptions, KeyspacesSinkOptions>;

/// `--to`, and what goes with it.
class SinkFlags {
 public:
  void declare(Command& command);
  /// `std::monostate` without `--to`. The setting `deadLetters` stands in for its flag.
  SinkOptions read(const AwsOptions& aws, const SettingValues& settings, const LogCallback& log) const;

 private:
  std::string url_;
  std::vector<std::string> keys_;
  std::vector<std::string> attributes_;
  bool merge_ = false;
  std::string origin_;
  std::vector<std::string> columns_;
  std::string dead_letters_;
  std::optional<double> partition_rate_;
  std::optional<double> table_rate_;
  bool order_by_arrival_ = false;
  bool any_order_ = false;
  StoreFlags store_;
  LayoutFlags layout_;
  KeyspacesFlags keyspaces_;
};

}  // namespace tailrace::cli
