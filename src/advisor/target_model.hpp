#pragma once

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "advisor/operation.hpp"
#include "advisor/schemas/definition.hpp"
#include "advisor/traffic.hpp"
#include "aws/cql/schema.hpp"
#include "source/kinesis/shard.hpp"
#include "tables/rows/row.hpp"

namespace tailrace::keys {

/// A row's field for each of `TargetModel::columns`, and then for the other slots of RequestFields.
using Values = std::span<const Field* const>;

/// The key of a table, an index or a stream.
struct KeySchema {
  bool has_sort_key_in(Values values) const {
    return std::ranges::all_of(sort_key, [&](size_t column) { return values[column]->has_value(); });
  }
  bool has_column(size_t column) const {
    return std::ranges::contains(partition_key, column) || std::ranges::contains(sort_key, column);
  }

  std::string name;
  std::vector<size_t> partition_key;  ///< Positions in `TargetModel::columns`.
  std::vector<size_t> sort_key;
  bool overwrites = false;  ///< A write replaces the row that has the same key.
  /// Units a second, if the schema limits them.
  std::optional<uint64_t> max_write_units{}, max_read_units{};
  /// The attributes that a DynamoDB index holds besides the keys, unless it holds them all.
  std::optional<std::vector<std::string>> projected{};
  std::optional<StoredSize> stored{};
};

struct Write {
  const Image& item;
  Values values;
  std::optional<uint64_t> stated_bytes;  ///< From `Options::size_field`.
};

/// What one write costs a partition.
struct WriteSize {
  uint64_t bytes = 0;
  uint64_t extra_units = 0;  ///< For static data or local indexes, which are rounded up separately.
  /// Of an index's entry: see IndexEntry.
  uint32_t key_digest = 0;
  uint32_t digest = IndexEntry::unknown;
};

/// Counts the rows that are over each of the service's quotas.
struct QuotaChecker {
  void check(std::string_view quota, uint64_t limit, uint64_t actual) {
    if (actual > limit) add_violation(quota, limit, actual);
  }
  void add_violation(std::string_view quota, uint64_t limit, uint64_t actual);

  RowPlace place;  ///< Of the row that is being checked.
  std::vector<Violation> violations;
};

/// An addition to the partition key, which divides each of today's partitions into parts.
struct KeyChange {
  Candidate::Kind kind;
  const CandidateColumn* column = nullptr;  ///< Null for a time bucket.
  uint32_t shards = 0;
  size_t key_schema = 0;  ///< Its position in the model.
  uint64_t mean_key_bytes = 0;
  /// The key has the sink's write shards today, and gets these in their place. No column is added.
  bool reshards = false;
  size_t sharded_column = 0;  ///< The one that has them.
  /// The sink makes today's key out of other fields, and would make the new one instead.
  bool drops_old_key = false;

  uint64_t mean_value_bytes() const;
};

/// Units a second to give a table or an index, in place of what its schema does.
struct RaisedCapacity {
  std::optional<uint64_t> write_units, read_units;
};

struct ChangedSchema {
  std::vector<std::string> partition_key;
  std::string definition;
  uint64_t added_bytes = 0;  ///< In each row.
  /// The column or attribute that the change adds, if it adds one.
  std::string new_column{};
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

  /// Fills in a size for each of `key_schemas`, and then of `local_indexes`. It is 0 for a local one that lacks the
  /// item.
  virtual void measure(const Write& write, std::span<WriteSize> sizes, QuotaChecker& quotas) const = 0;
  /// Empty if the service would not allow the change.
  virtual std::optional<ChangedSchema> apply(const KeyChange& change) const = 0;
  /// The whole table as `Design::schema` has it. `capacity` is empty, or has a member for each of `key_schemas`.
  virtual std::string schema(std::span<const KeyChange> changes, std::span<const RaisedCapacity> capacity) const = 0;

  bool is_table_key(size_t column) const { return key_schemas.front().has_column(column); }
  bool is_global_index_key(size_t column) const {
    return std::ranges::any_of(key_schemas | std::views::drop(1),
                               [&](const KeySchema& index) { return index.has_column(column); });
  }
  /// As in the sink, DynamoDB's `1.0` and `1` are one key, and so must get one shard.
  bool is_number_key(size_t column) const {
    return service == Service::dynamodb && is_table_key(column) && columns[column].type.kind == cql::Kind::decimal;
  }

  /// `wanted`, with underscores added until no column has that name.
  std::string unused_name(std::string wanted) const;

  Service service = Service::keyspaces;
  /// What it was made from. Empty for a stream.
  std::variant<std::monostate, DynamoDbDefinition, cql::Table> definition;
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
