#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "aws/cql/schema.hpp"
#include "source/kinesis/shard.hpp"
#include "tables/rows/keyspaces_size.hpp"
#include "tailrace/keys_report.hpp"

namespace tailrace::keys {

/// A key by which a store partitions its rows: the table's, or a global index's.
struct Layout {
  std::string name;
  std::vector<size_t> partition_key;  ///< Positions in `Store::columns`.
  std::vector<size_t> sort_key;
  bool overwrites = false;  ///< A write replaces the row that has the same key.
  /// Units a second, if the schema limits them.
  std::optional<uint64_t> max_write_units{}, max_read_units{};
};

/// What one write costs a partition.
struct Weight {
  uint64_t bytes = 0;
  uint64_t extra_units = 0;  ///< For static data or local indexes, which are rounded up separately.
};

struct Write {
  const Row& row;
  std::span<const Field* const> values;  ///< Of `Store::columns`.
  std::optional<uint64_t> stated_bytes;
};

class Quotas {
 public:
  void at_line(uint64_t line) { line_ = line; }
  void check(std::string_view quota, uint64_t limit, uint64_t actual) {
    if (actual > limit) record(quota, limit, actual);
  }
  const std::vector<Violation>& violations() const { return violations_; }

 private:
  void record(std::string_view quota, uint64_t limit, uint64_t actual);

  uint64_t line_ = 0;
  std::vector<Violation> violations_;
};

struct Change {
  Candidate::Kind kind = Candidate::Kind::added_column;
  std::string column;
  uint32_t shards = 0;
  uint64_t value_bytes = 0;  ///< The column's mean size.
};

struct Redesign {
  std::vector<std::string> partition_key;
  std::string definition;
  uint64_t added_bytes = 0;  ///< In each row.
};

/// One service's rules, for one table or stream.
class Store {
 public:
  virtual ~Store() = default;

  /// Fills in a weight for each layout.
  virtual void weigh(const Write& write, std::span<Weight> weights, Quotas& quotas) const = 0;
  /// Nothing if the service would not allow it.
  virtual std::optional<Redesign> redesign(const Layout& layout, const Change& change) const = 0;
  virtual std::vector<std::string> assumptions() const = 0;

  /// `wanted`, or as close to it as no column is.
  std::string unused_name(std::string wanted) const;

  Service service = Service::keyspaces;
  /// Every column if the service has a schema, and otherwise those in a key.
  std::vector<cql::Column> columns;
  std::vector<Layout> layouts;
  /// DynamoDB's local indexes, whose writes count against the table's partitions.
  std::vector<Layout> local_indexes;
  /// A sentence for each part of the schema that is not modelled.
  std::vector<std::string> blind_spots;
  /// A stream's shards, by first hash key.
  std::vector<std::pair<kinesis::HashKey, std::string>> shards;
};

/// How a change extends a key that is one string.
struct Suffix {
  std::string name;
  std::string formula;
  uint64_t bytes = 0;
};
Suffix key_suffix(const Change& change);

}  // namespace tailrace::keys
