#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "advisor/schemas/definition.hpp"
#include "advisor/traffic.hpp"
#include "aws/cql/schema.hpp"
#include "source/kinesis/shard.hpp"
#include "tables/rows/row.hpp"

namespace tailrace::keys {

/// The key of a table, an index or a stream.
struct KeySchema {
  std::string name;
  std::vector<size_t> partition_key;  ///< Positions in `TargetModel::columns`.
  std::vector<size_t> sort_key;
  bool overwrites = false;  ///< A write replaces the row that has the same key.
  /// Units a second, if the schema limits them.
  std::optional<uint64_t> max_write_units{}, max_read_units{};
  /// The attributes that a DynamoDB index holds besides the keys, unless it holds them all.
  std::optional<std::vector<std::string>> projected{};
};

/// A row's field for each of `TargetModel::columns`, and then for the other slots of RequestFields.
using Values = std::span<const Field* const>;

struct Write {
  const Row& row;
  Values values;
  std::optional<uint64_t> stated_bytes;  ///< From `Options::size_field`.
};

/// What one write costs a partition.
struct WriteSize {
  uint64_t bytes = 0;
  uint64_t extra_units = 0;  ///< For static data or local indexes, which are rounded up separately.
};

/// Counts the rows that are over each of the service's quotas.
struct QuotaChecker {
  void check(std::string_view quota, uint64_t limit, uint64_t actual) {
    if (actual > limit) add_violation(quota, limit, actual);
  }
  void add_violation(std::string_view quota, uint64_t limit, uint64_t actual);

  uint64_t line = 0;  ///< Of the row that is being checked.
  std::vector<Violation> violations;
};

/// An addition to the partition key, which divides each of today's partitions into parts.
struct KeyChange {
  Candidate::Kind kind;
  const CandidateColumn* column = nullptr;  ///< Null for a time bucket.
  uint32_t shards = 0;

  uint64_t mean_value_bytes() const;
};

struct ChangedSchema {
  std::vector<std::string> partition_key;
  std::string definition;
  uint64_t added_bytes = 0;  ///< In each row.
};

/// What a change appends to a key that is one string, as those of DynamoDB and Kinesis are.
struct KeySuffix {
  std::string name;
  std::string formula;
  uint64_t bytes = 0;
};
KeySuffix key_suffix(const KeyChange& change);

/// What is behind a Target: the schema of one table or stream, and its service's rules for sizes and keys.
class TargetModel {
 public:
  virtual ~TargetModel() = default;

  /// Fills in a size for each of `key_schemas`.
  virtual void measure(const Write& write, std::span<WriteSize> sizes, QuotaChecker& quotas) const = 0;
  /// Empty if the service would not allow the change.
  virtual std::optional<ChangedSchema> apply(const KeySchema& key_schema, const KeyChange& change) const = 0;

  /// `wanted`, with underscores added until no column has that name.
  std::string unused_name(std::string wanted) const;

  Service service = Service::keyspaces;
  /// Every column if the service has a schema, and otherwise those in a key.
  std::vector<cql::Column> columns;
  /// The table's own, and then those of its global indexes. Each has partitions of its own.
  std::vector<KeySchema> key_schemas;
  /// DynamoDB's local indexes, whose writes count against the table's partitions.
  std::vector<KeySchema> local_indexes;
  /// A stream's shards, by first hash key.
  std::vector<std::pair<kinesis::HashKey, std::string>> shards;
  /// Sentences for the report: how the schema was understood, what the model assumes, and what it leaves out.
  std::vector<std::string> notes, assumptions, blind_spots;
};

std::shared_ptr<TargetModel> dynamodb_model(const DynamoDbDefinition& definition);
std::shared_ptr<TargetModel> keyspaces_model(cql::Table table);
std::shared_ptr<const TargetModel> model_of(const TableDefinition& definition);

}  // namespace tailrace::keys
