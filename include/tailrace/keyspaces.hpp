#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/aws_options.hpp"
#include "tailrace/error.hpp"
#include "tailrace/log.hpp"
#include "tailrace/sink.hpp"

namespace tailrace {

/// A table in Amazon Keyspaces or Apache Cassandra, and how to reach it.
struct KeyspacesTable {
  /// Reads `keyspaces://HOST[:PORT]/KEYSPACE/TABLE`. Throws `Errc::invalid_argument`.
  static KeyspacesTable from_url(std::string_view url);

  std::string host{};
  uint16_t port = 9142;
  /// As the server spells them: in lower case, unless they were created in quotes.
  std::string keyspace{};
  std::string name{};

  /// By default on, except for a loopback host without `ca_bundle`. The certificate and its host are always verified.
  std::optional<bool> tls{};
  /// A PEM file of the authorities to trust. By default AWS_CA_BUNDLE, or else the system's.
  std::string ca_bundle{};
  /// Without a name, a server that asks is answered with SigV4, from `aws`.
  std::string username{};
  std::string password{};
  /// An AWS endpoint's own name supplies the region, unless one is given here.
  AwsOptions aws{};

  /// Connections are added as they pass 500 requests a second.
  uint32_t max_connections = 16;
  /// Keyspaces allows 3,000.
  uint32_t connection_requests_per_second = 2500;
};

struct KeyspacesSinkOptions {
  KeyspacesTable table{};
  /// Where columns come from, by the column's name: `@data`, or any source that DynamoDbSinkOptions describes. A column
  /// that is not listed takes the field whose whole path is its name. A field that is named here and that no record has
  /// ends the run, with no checkpoint stored, unless its name ends with `?`. So does an unlisted column whose name the
  /// records have only for a nested field.
  std::map<std::string, std::string, std::less<>> columns{};
  WriteSharding sharding{};
  /// A file or `s3://BUCKET/PREFIX` for records that can never be stored. Without one, such a record stops its shard.
  std::string dead_letters{};
  Pacing pacing{};
  /// By default, lines go to stderr.
  LogCallback log{};
  TimeUnits time_units{};
  /// Of one row's records, the last to arrive in Kinesis wins, whatever its shard. That is so without this for a stream
  /// in `AUTO` mode. Keyspaces needs client-side timestamps for it.
  bool order_by_arrival = false;
  /// Lets a stream in `AUTO` mode land without those, for a table in which each record has a row of its own.
  bool any_order = false;
};

/// Lands each JSON record as a row, typed by the table's live schema, at LOCAL_QUORUM.
///
///     tailrace::KeyspacesSink sink({.table = tailrace::KeyspacesTable::from_url(url)});
///     consumer.run(sink);
class KeyspacesSink : public Sink {
 public:
  /// Contacts nothing.
  explicit KeyspacesSink(const KeyspacesSinkOptions& options);
};

/// Values are written as in a record, without the quotes around a string.
struct KeyspacesQuery {
  /// By column: the partition key without its shard, and any leading clustering columns. If the column that the shard
  /// is calculated from is among them, only that shard is asked.
  std::map<std::string, std::string, std::less<>> key{};
  /// Bounds on the next clustering column.
  std::optional<std::string> at_least{};
  std::optional<std::string> below{};
  /// Reads at LOCAL_ONE, which costs half and may miss recent writes.
  bool eventual_reads = false;
  TimeUnits time_units{};
};

/// Reads what is under one key, from all its shards, as if they were one partition.
class KeyspacesReader {
 public:
  /// Given a row as a JSON object. Returns whether it wants another.
  using RowHandler = std::function<bool(std::string_view json)>;

  /// Contacts nothing. Without `sharding` it goes by what the table records.
  explicit KeyspacesReader(const KeyspacesTable& table, WriteSharding sharding = {});
  KeyspacesReader(KeyspacesReader&&) noexcept;
  KeyspacesReader& operator=(KeyspacesReader&&) noexcept;
  ~KeyspacesReader();

  /// In clustering order, and rows that are equal in that by shard. It holds one page for each shard.
  /// Calls block, and take turns if they come from several threads; `on_row` must not call this reader.
  void read(const KeyspacesQuery& query, const RowHandler& on_row);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tailrace
