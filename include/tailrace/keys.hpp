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
#include <variant>
#include <vector>

#include "tailrace/aws_options.hpp"
#include "tailrace/dynamodb_sink.hpp"
#include "tailrace/keys_report.hpp"
#include "tailrace/keyspaces.hpp"

/// The partition-key advisor: replays traffic against a key design and predicts which partitions would be throttled.
///
///     keys::Advisor advisor(keys::Target::keyspaces("CREATE TABLE ..."));
///     advisor.read(file);
///     std::cout << keys::to_text(advisor.finish());
///
/// Only `Advisor::read_place` can contact AWS. keys_stream.hpp samples a live stream, and keys_table.hpp asks a live
/// table. Wrong input throws `Error` with `Errc::invalid_argument` or `Errc::limit_exceeded`.
namespace tailrace::keys {

class Intake;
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
  /// A table, from a file of any kind that docs/schemas.md lists. `table` chooses one if it has several.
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

  Service service() const;

 private:
  friend class Advisor;
  friend class LiveStream;
  friend class LiveTable;
  explicit Target(std::shared_ptr<const TargetModel> model) : model_(std::move(model)) {}

  std::shared_ptr<const TargetModel> model_;
  bool ignores_partition_keys_ = false;
};

/// What the rows and objects of the input stand for.
enum class InputFormat {
  /// Requests. AWS's change records, CloudTrail events and exports are recognised, and read as what they describe.
  automatic,
  /// Requests, even those that look like AWS's records.
  requests,
  /// What the table holds. They need no time.
  items,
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

  /// With a rate to assume, `automatic` takes plain rows for items.
  InputFormat format = InputFormat::automatic;
  /// Whose change records and CloudTrail events count. By default those of the target's name, or of the only table.
  std::string traffic_table{};
  /// The size of an item that the traffic does not show, as CloudTrail never does. By default the mean of those seen.
  std::optional<uint32_t> item_bytes{};
  /// For input that is only items: requests a second to assume, spread evenly over the items.
  std::optional<double> writes_per_second{}, reads_per_second{};
  /// In place of those in `Report::prices`, by name.
  std::map<std::string, double> prices{};
  /// Each write is a stream's record, and is stored as a sink with these options would store it.
  std::variant<std::monostate, DynamoDbSinkOptions, KeyspacesSinkOptions> via_sink{};
  /// The name that the sink stores for records that do not give their stream's. By default the table's.
  std::string stream_name{};
};

/// Collects traffic, in any order, and then replays it. Use it from one thread at a time.
class Advisor {
 public:
  explicit Advisor(const Target& target, Options options = {});
  Advisor(Advisor&&) noexcept;
  Advisor& operator=(Advisor&&) noexcept;
  ~Advisor();

  /// Adds a file of CSV or JSON in UTF-8, gzipped or not. Errors name the line.
  void read(std::istream& traffic);
  /// Adds a file, or all those in a folder or under `s3://BUCKET/PREFIX`.
  void read_place(const std::string& place, const AwsOptions& aws = {});
  /// Adds a stream's record as one write at `arrival`, or at `Options::time_field` if that is set.
  /// `data` must be a JSON object unless the target is a stream. Records without a key are spread evenly over its
  /// shards.
  void add_record(Time arrival, std::string_view partition_key, std::string_view data);
  /// Replays what was added, and leaves the advisor empty. Throws if nothing was.
  Report finish();

 private:
  friend class LiveStream;
  friend class LiveTable;
  std::unique_ptr<Intake> intake_;
};

/// The token that Cassandra's Murmur3Partitioner gives a partition key, from the key's CQL bytes.
int64_t murmur3_token(std::string_view bytes);

/// The shard, from 0 to `shards - 1`, that a suggested key puts a value in: its unsigned token modulo `shards`.
/// `bytes` is the value in CQL's encoding for Keyspaces, and its UTF-8 text otherwise.
uint32_t calculated_shard(std::string_view bytes, uint32_t shards);

}  // namespace tailrace::keys
