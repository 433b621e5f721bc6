// Finds the KCL applications among a region's tables. Nothing lists them, so it goes by each table's key and name.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/settings/settings.hpp"
#include "fleet/store/coordinator_store.hpp"
#include "tailrace/account.hpp"

namespace tailrace::admin {

/// The requests of one survey, spaced out so that they add up to 100 a second at most.
class PacedReader {
 public:
  explicit PacedReader(aws::Client& client) : client_(client) {}

  aws::Client& client() const { return client_; }
  Task<std::optional<dynamodb::TableDescription>> describe(std::string table);
  /// Eventually consistent, which costs half. Keys are named as in a lease table. `first` limits it to so many items.
  Task<std::vector<Item>> scan(std::string table, std::string key_attribute, std::optional<int> first = {});

 private:
  Task<> wait_for_turn();

  aws::Client& client_;
  Instant next_turn_ = Instant::min();
};

/// The coordinator and metrics tables of one application. A name is empty if there is no such table.
struct SideTables {
  std::string coordinator{};
  std::string metrics{};
  std::vector<Item> coordinator_items{};
  std::vector<Item> reports{};
  std::optional<Error> failure{};

  std::vector<std::string> names() const;
  fleet::TableContents contents() const { return fleet::parse_items({}, coordinator_items, reports); }
};

struct FoundApplication {
  std::string name;
  std::string lease_table;
  bool has_owner_index = false;
  /// Of the lease table alone until the side tables are known, and then of those that its layout uses.
  fleet::TableContents contents{};
  SideTables side{};
  fleet::TableStatus stored = fleet::TableStatus::complete;
  Instant scanned_at{};
  /// By DynamoDB's clock.
  WallTime time{};
  std::optional<Error> failure{};
  /// Only a worker's id connects its side tables to it, or another lease table has a claim to them.
  bool tables_are_guessed = false;

  /// Its leases were held under KCL 3, whose other items are in no table that we have found.
  bool lacks_side_tables() const;
};

struct Discovery {
  size_t tables = 0;
  /// In order of name.
  std::vector<FoundApplication> applications{};
  /// By the name of the application that they would belong to.
  std::map<std::string, SideTables> unclaimed{};
  /// The tables that could not be described.
  std::map<std::string, Error> unknown{};
};

using ProgressCallback = std::function<void(const std::string&)>;

/// It reads items only from tables that have KCL's key, and for a side table also its name.
Task<Discovery> discover_applications(PacedReader& reader, ProgressCallback on_progress);

}  // namespace tailrace::admin
