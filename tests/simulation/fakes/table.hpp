#pragma once

#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "simulation/fakes/attribute.hpp"

namespace tailrace::simulation {

/// One version of an item, which never changes.
class StoredItem {
 public:
  explicit StoredItem(Attribute members);

  const Attribute& item() const { return item_; }
  size_t bytes() const { return bytes_; }
  const std::string& json() const;

 private:
  Attribute item_;
  size_t bytes_ = 0;
  mutable std::string json_;
};

/// Null where there is no item.
using Version = std::shared_ptr<const StoredItem>;

/// The recent history of one key, from which stale reads are served.
class Row {
 public:
  Version as_of(Duration time) const;
  Version latest() const { return versions_.empty() ? nullptr : versions_.back().second; }
  Duration changed_at() const { return versions_.back().first; }
  /// Forgets what no read as of `horizon` or later could see.
  void add(Duration now, Version version, Duration horizon);
  bool remembers(std::string_view attribute, std::string_view text) const;

 private:
  std::vector<std::pair<Duration, Version>> versions_;
};

struct KeySchema {
  std::string partition;
  /// Empty if there is none.
  std::string sort;

  bool names(std::string_view attribute) const { return attribute == partition || attribute == sort; }
  bool covers(const Attribute& item) const {
    return item.find(partition) != nullptr && (sort.empty() || item.find(sort) != nullptr);
  }
};

/// What a provisioned table or index may use in a second. Both are 0 on demand.
struct Throughput {
  /// Takes `ProvisionedThroughput`, which may be absent.
  void set(Json units);
  void describe(JsonWriter& out) const;
  /// Any credit admits a read, whose cost is then taken from it.
  bool admits_read(Duration now, Duration burst);

  int64_t read_units = 0;
  int64_t write_units = 0;
  double read_credit = std::numeric_limits<double>::infinity();
  Duration credited_at{};
};

struct Index {
  KeySchema keys;
  /// The JSON that defined them.
  std::string key_schema;
  std::string projection;
  bool projects_all = false;
  std::set<std::string, std::less<>> included;
  Duration active_at{};
  Throughput throughput;
  /// For each value of the partition key, the rows of which some remembered version has it.
  std::map<std::string, std::set<std::string>, std::less<>> candidates;
};

/// A table of the fake DynamoDB.
struct Table {
  /// The prefix of every row key in a partition. It begins with a hash, since a real scan is not in key order.
  static std::string partition_prefix(std::string_view value);

  /// Refuses an item whose key is missing, empty or of the wrong type.
  std::string row_key(const Attribute& item) const;
  /// Also refuses attributes beyond the key.
  std::string exact_row_key(const Attribute& key) const;
  void validate(const StoredItem& stored) const;
  Version latest(const std::string& key) const;
  void store(const std::string& key, Version version, Duration now, Duration horizon);

  void define_attributes(Json definitions);
  KeySchema read_key_schema(Json schema) const;
  void add_index(Json definition, Duration ready_at);
  void describe(JsonWriter& out, Duration now) const;

  std::string name;
  KeySchema keys;
  std::string key_schema;
  std::string billing_mode;
  WallTime created;
  Duration active_at{};
  Throughput throughput;
  std::map<std::string, std::string, std::less<>> attribute_types;
  std::map<std::string, Index, std::less<>> indexes;
  std::map<std::string, Row> rows;
};

}  // namespace tailrace::simulation
