#pragma once

#include <map>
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

bool is_keyspaces_url(const std::string& url);

using Sources = std::map<std::string, std::string, std::less<>>;
/// Adds each `NAME=SOURCE`.
Sources with_sources(const std::vector<std::string>& rules, Sources sources = {});

/// For either kind of table: how its keys are sharded, and what its times count.
class LayoutFlags {
 public:
  void declare(Command& command);
  void declare_shards(Command& command);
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

/// The flags that decide what a sink stores for a record. `consume` and the advisor both take them.
struct RowFlags {
  /// All but `--key`, `--time-unit` and the flags for write shards.
  void declare(Command& command);
  bool any_given_for_dynamodb() const { return !attributes.empty() || merge || !origin.empty(); }
  DynamoDbSinkOptions for_dynamodb() const;
  KeyspacesSinkOptions for_keyspaces() const;

  std::vector<std::string> keys, attributes, columns;
  bool merge = false;
  std::string origin;
  StoreFlags store;
  LayoutFlags layout;
};

/// `--to`, and what goes with it.
class SinkFlags {
 public:
  void declare(Command& command);
  /// `std::monostate` without `--to`. The setting `deadLetters` stands in for its flag.
  SinkOptions read(const AwsOptions& aws, const SettingValues& settings, const LogCallback& log) const;

 private:
  std::string url_;
  RowFlags rows_;
  std::string dead_letters_;
  std::optional<double> partition_rate_;
  std::optional<double> table_rate_;
  bool order_by_arrival_ = false;
  bool any_order_ = false;

  KeyspacesFlags keyspaces_;
};

}  // namespace tailrace::cli
