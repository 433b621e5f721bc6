#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/keys_report.hpp"

/// The partition-key advisor: replays traffic against a key design and predicts which partitions would be throttled.
///
///     keys::Advisor advisor(keys::Target::keyspaces("CREATE TABLE ..."));
///     advisor.read(file);
///     std::cout << keys::to_text(advisor.finish());
///
/// Nothing here contacts AWS: keys_stream.hpp samples a live stream. Wrong input throws `Error` with
/// `Errc::invalid_argument` or `Errc::limit_exceeded`.
namespace tailrace::keys {

class TargetModel;

/// The key of a DynamoDB table or of a global index that projects every attribute.
struct DynamoDbKey {
  std::string name;
  std::string partition_key;
  std::string sort_key{};  ///< Empty if there is none.
};

/// An open shard. It takes every hash key from its own first one up to the next shard's.
struct StreamShard {
  std::string id;
  std::string starting_hash_key;  ///< In decimal, as ListShards gives it.
};

/// What the traffic would be sent to. Immutable and cheap to copy.
class Target {
 public:
  /// A table, from a schema file of up to 4 MiB. That is DynamoDB's JSON if it begins with `{`, and otherwise CQL.
  static Target from_schema_file(const std::string& path, std::string_view table = {});
  /// An Amazon Keyspaces table, from CQL. `table` chooses one if the text creates several.
  static Target keyspaces(std::string_view cql, std::string_view table = {});
  /// A DynamoDB table, from the JSON of a CreateTable request or a DescribeTable reply.
  static Target dynamodb_from_json(std::string_view json);
  static Target dynamodb(const DynamoDbKey& table, const std::vector<DynamoDbKey>& indexes = {});
  /// A Kinesis stream whose partition key is the field `key_field`.
  static Target stream(const std::vector<StreamShard>& shards, std::string_view key_field = "partitionKey");
  /// The same, with shards of equal width.
  static Target stream(uint32_t shard_count, std::string_view key_field = "partitionKey");

 private:
  friend class Advisor;
  friend class LiveStream;
  explicit Target(std::shared_ptr<const TargetModel> model) : model_(std::move(model)) {}

  std::shared_ptr<const TargetModel> model_;
  bool ignores_partition_keys_ = false;
};

/// A field is named by its CSV header or its dotted JSON path. Case, spaces and punctuation need not match, and the
/// last part of a path is enough if it is unambiguous. For a Keyspaces column that is a blind spot, since
/// KeyspacesSink takes only a whole path.
struct Options {
  /// When each request is made. By default a field with a usual name, or else the table's timestamp column.
  std::string time_field{};
  /// What a numeric time counts. By default it is an epoch time whose size tells its unit.
  std::optional<std::chrono::nanoseconds> time_unit{};
  /// Says `read` or `write`. By default `op` or `operation`, unless the table has that column. Empty: all are writes.
  std::optional<std::string> operation_field{};
  /// The bytes written or read, for traffic that gives sizes in place of values.
  std::string size_field{};
  /// The field of each column whose name differs from it. For Keyspaces, by its whole path.
  std::map<std::string, std::string> fields{};
  /// The columns to try in better keys, at most 8. By default the sort key, then other short scalar columns.
  std::vector<std::string> candidate_columns{};

  /// Replays the traffic this many times faster.
  double speedup = 1;
  /// Reads at `LOCAL_ONE`, or eventually consistent ones, which cost half.
  bool eventual_reads = false;
  /// The share of a partition's ceiling that a suggested key should stay within.
  double target_utilisation = 0.8;
  /// Replace the service's units per second and partition.
  std::optional<uint32_t> write_ceiling{}, read_ceiling{};
  /// How many partitions to list.
  uint32_t top = 10;
  /// Counts unreadable rows in the report rather than throwing at the first.
  bool skip_bad_rows = false;
  /// Called now and then with the number of rows so far.
  std::function<void(uint64_t rows)> on_progress{};
  /// For a stream in `AUTO` mode, which spreads its records evenly over its shards whatever their keys.
  bool ignore_partition_keys = false;
};

/// Collects traffic, in any order, and then replays it. Use it from one thread at a time.
class Advisor {
 public:
  explicit Advisor(const Target& target, Options options = {});
  Advisor(Advisor&&) noexcept;
  Advisor& operator=(Advisor&&) noexcept;
  ~Advisor();

  /// Adds a file of CSV or JSON lines, in UTF-8. Errors name the line.
  void read(std::istream& traffic);
  /// Adds a stream's record as one write at `arrival`, or at `Options::time_field` if that is set.
  /// `data` must be a JSON object unless the target is a stream. Records without a key are spread evenly over its
  /// shards.
  void add_record(Time arrival, std::string_view partition_key, std::string_view data);
  /// Replays what was added, and leaves the advisor empty. Throws if nothing was.
  Report finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// The token that Cassandra's Murmur3Partitioner gives a partition key, from the key's CQL bytes.
int64_t murmur3_token(std::string_view bytes);

/// The shard, from 0 to `shards - 1`, that a suggested key puts a value in: its unsigned token modulo `shards`.
/// `bytes` is the value in CQL's encoding for Keyspaces, and its UTF-8 text otherwise.
uint32_t calculated_shard(std::string_view bytes, uint32_t shards);

}  // namespace tailrace::keys
