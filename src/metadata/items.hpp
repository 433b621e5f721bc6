#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kinesis/shard.hpp"
#include "support/time.hpp"
#include "tailrace/item.hpp"
#include "tailrace/position.hpp"

/// The items that KCL keeps in DynamoDB, as they were read. docs/lease-table.md describes the stored form.
namespace tailrace::metadata {

inline constexpr const char* lock_key = "Leader";
inline constexpr const char* client_version_key = "Migration3.0";
inline constexpr const char* table_migration_key = "TableMigration3.5";
inline constexpr const char* client_version_3x = "CLIENT_VERSION_3X";

struct Lease {
  std::string key;
  int64_t counter = 0;
  /// During a handoff this is the receiver, and `checkpoint_owner` the worker that has yet to let go.
  std::string owner{};
  std::string checkpoint_owner{};
  Position checkpoint{};
  std::optional<PreparedCheckpoint> prepared{};
  std::vector<std::string> parents{};
  std::vector<std::string> children{};
  std::optional<kinesis::HashRange> range{};
  std::optional<double> throughput_kibps{};
  /// Only in the multi-stream format.
  std::string stream_id{};
  /// Ours: where reading begins, until there is a checkpoint.
  std::optional<WallTime> start_at{};
  /// Ours: differs for each time that one of our workers takes the lease up.
  std::string tenure{};

  bool in_handoff() const { return !checkpoint_owner.empty(); }
  const std::string& holder() const { return in_handoff() ? checkpoint_owner : owner; }
  bool finished() const { return checkpoint == Position::shard_end(); }
  bool started() const { return finished() || !checkpoint.is_sentinel(); }
};

struct WorkerReport {
  std::string id;
  /// In epoch seconds.
  int64_t time = 0;
  /// Percentages, oldest first.
  std::vector<double> cpu{};
  double cpu_limit = 100;
  /// KCL gives no leases to a worker whose item is invalid, or whose newest sample is -1.
  bool takes_leases = true;
  /// Written by Tailrace, not by Java.
  bool native = false;
};

struct LeaderLock {
  std::string owner;
  Duration duration{};
  std::string version;
  bool released = false;
};

struct ClientVersion {
  std::string state;
  /// Ours: the stream that the table belongs to, and when the application began if not at the oldest record.
  std::string stream{};
  std::optional<WallTime> start_at{};
};

struct TableContents {
  /// In order of key.
  std::vector<Lease> leases;
  std::vector<WorkerReport> workers;
  std::optional<LeaderLock> lock;
  std::optional<ClientVersion> client_version;
  std::string table_migration_state;
  /// The keys of stream info items.
  std::vector<std::string> streams;
  /// What is wrong with each item that could not be read, by key.
  std::map<std::string, std::string> malformed;

  const Lease* find_lease(std::string_view key) const;
};

// These throw `Errc::corrupt_data`.
Lease read_lease(const Item& item);
LeaderLock read_lock(const Item& item);
ClientVersion read_client_version(const Item& item);

/// Skips kinds of item that it does not know.
TableContents sort_items(const std::vector<Item>& items);

inline Item key_of(const std::string& key) { return {{"leaseKey", key}}; }

}  // namespace tailrace::metadata
