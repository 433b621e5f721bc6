// The items that KCL keeps in DynamoDB, as they were read. docs/lease-table.md describes the stored form.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "fleet/store/migration_state.hpp"
#include "fleet/store/orders.hpp"
#include "fleet/store/send_time.hpp"
#include "source/shard.hpp"
#include "tailrace/item.hpp"
#include "tailrace/position.hpp"

namespace tailrace::fleet {

inline constexpr const char* lock_key = "Leader";
/// Marks a lease that is stored at TRIM_HORIZON but stands for `latest`, as of its start time. Java takes a stored
/// LATEST to mean the tip at the moment when it gets the lease, and would skip whatever has arrived since.
inline constexpr const char* latest_attribute = "tailraceLatest";
/// On the lock, it repeats the version with which the leader said that the fleet is quiet.
inline constexpr const char* quiet_attribute = "tailraceQuiet";
/// Followed by a stream's id, it names an attribute of `Migration3.0`.
inline constexpr std::string_view stream_start_prefix = "tailraceStartAt:";

/// The attribute in which a lease with this checkpoint keeps its start time. There are two because operators rewind a
/// KCL application by setting TRIM_HORIZON by hand, and the time that was stored for LATEST must not apply after that.
inline const char* start_attribute(const Position& checkpoint) {
  return checkpoint == Position::trim_horizon() ? "tailraceSkipTo" : "tailraceStartAt";
}

/// In the multi-stream format, a lease's key is `ACCOUNT:NAME:EPOCH:SHARD`. Otherwise the stream's id is empty.
std::string lease_key(std::string_view stream_id, std::string_view shard_id);
std::string stream_id_in(std::string_view key);
std::string shard_id_in(std::string_view key);
/// Replaces the ids of the shards, and of their parents, with lease keys.
std::vector<source::Shard> with_lease_keys(std::string_view stream_id, std::vector<source::Shard> shards);

struct Lease {
  std::string key;
  int64_t counter = 0;
  /// During a handoff this is the receiver, and `checkpoint_owner` the worker that has yet to let go.
  std::string owner{};
  std::string checkpoint_owner{};
  Position checkpoint{};
  std::optional<PreparedCheckpoint> prepared{};
  /// As lease keys, though plain shard ids are stored.
  std::vector<std::string> parents{};
  std::vector<std::string> children{};
  std::optional<source::KeyRange> range{};
  std::optional<double> throughput_kibps{};

  // The rest are attributes that only Tailrace writes. Java leaves them as they are, so they can be out of date.
  /// Where reading begins, until there is a checkpoint.
  std::optional<WallTime> start_at{};
  /// `PROCESS-RANDOM@WORKER`, new each time that one of our workers adopts the lease.
  std::string tenure{};
  /// Every record that arrived before this time is behind the checkpoint.
  std::optional<WallTime> read_to{};
  /// The record that a holder's handler kept failing at. See `failing_record`.
  std::optional<FailingRecord> failing_at{};
  /// Its last holder had `decode=cloudwatch-logs`, under which sub-sequence numbers count log events.
  bool counts_log_events = false;
  Orders orders{};
  /// Of the write that stored this counter, if its holder was the leader.
  std::optional<SendTime> sent_at{};

  std::string stream_id() const { return stream_id_in(key); }
  std::string shard_id() const { return shard_id_in(key); }
  /// Whether its holder is one of our workers. A tenure that names another worker was left behind by Java.
  bool held_natively() const { return tenure.ends_with("@" + holder()); }
  bool holder_follows_orders() const { return held_natively() && tenure.starts_with(obedient_tenure_prefix); }
  std::optional<FailingRecord> failing_record() const {
    return failing_at && failing_at->position > checkpoint ? failing_at : std::nullopt;
  }
  bool is_held_up() const { return failing_record() && !orders.skip(failing_at->position); }
  bool in_handoff() const { return !checkpoint_owner.empty(); }
  const std::string& holder() const { return in_handoff() ? checkpoint_owner : owner; }
  bool finished() const { return checkpoint == Position::shard_end(); }
  bool started() const { return finished() || !checkpoint.is_sentinel(); }
};

/// KCL's worker metrics item.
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
  /// 1 or more if the worker understands the single table, as of `support_time`.
  int support_code = 0;
  int64_t support_time = 0;
  /// It was found in the separate metrics table.
  bool legacy = false;

  /// Written by a release of Tailrace that follows an operator's orders.
  bool follows_orders = false;

  /// These compare wall clocks, as KCL does.
  bool active(WallTime now, Duration report_interval) const { return time >= seconds_before(now, 2 * report_interval); }
  int current_support(WallTime now, Duration report_interval) const {
    return support_time >= seconds_before(now, 3 * report_interval) ? support_code : 0;
  }

 private:
  static int64_t seconds_before(WallTime time, Duration span) { return (epoch_millis(time) - to_millis(span)) / 1000; }
};

struct LeaderLock {
  std::string owner;
  Duration duration{};
  std::string version;
  bool released = false;
  /// Of the write that stored this version, if it was one of ours.
  std::optional<SendTime> sent_at{};
  /// See leadership/quiet.hpp.
  bool quiet = false;
};

/// By the stream's id.
using StreamStarts = std::map<std::string, WallTime>;

/// The attributes that Tailrace adds to `Migration3.0`. KCL itself does not record which stream a table is for.
struct Stamp {
  static constexpr std::string_view many_streams = "*";

  /// The stream that the table belongs to.
  std::string stream{};
  /// When the application began, if not at the oldest record.
  std::optional<WallTime> start_at{};
  /// With many streams: when each that begins at `latest` was first listed, until it has leases.
  StreamStarts stream_starts{};
};

/// All that an application stores, in one table or in three.
///
/// A scan is not a snapshot. Each item is current at the moment when it is read, but others change meanwhile, so this
/// can show a mix of states that never existed together. Act on it only through a conditional write, or once a second
/// scan agrees.
struct TableContents {
  /// In order of key.
  std::vector<Lease> leases;
  /// In order of id. For a worker with a report in both tables, the newer one.
  std::vector<WorkerReport> workers;
  /// The older report of each such worker.
  std::vector<WorkerReport> superseded;
  std::optional<LeaderLock> lock;
  std::optional<VersionMigration> version;
  Stamp stamp;
  std::optional<TableMigration> migration;
  /// The keys of stream info items.
  std::vector<std::string> streams;
  /// What is wrong with each item that could not be read, by key.
  std::map<std::string, std::string> malformed;
  /// The items besides leases and reports, by where they are. The second is empty once there is one table.
  std::vector<Item> in_lease_table;
  std::vector<Item> in_coordinator_table;

  ClientVersion client_version() const { return version ? version->state : ClientVersion::init; }
  const Lease* find_lease(std::string_view key) const;
  const WorkerReport* find_worker(std::string_view id) const;
  /// Whether a parent's lease is unfinished.
  bool waits_for_parent(const Lease& lease) const;
  bool is_being_reset() const;
  /// The streams that have leases, in order.
  std::vector<std::string> stream_ids() const;
  /// One stream's leases, malformed or not, and nothing else.
  TableContents of_stream(std::string_view stream_id) const;
};

std::string key_in(const Item& item);
const Item* find_item(const std::vector<Item>& items, std::string_view key);

// These throw `Errc::corrupt_data`.
Lease read_lease(const Item& item);
LeaderLock read_lock(const Item& item);

/// Skips kinds of item that it does not know. An item in the coordinator table overrides its copy in the lease table.
TableContents parse_items(const std::vector<Item>& lease_table, const std::vector<Item>& coordinator_table = {},
                          const std::vector<Item>& metrics_table = {});

inline Item key_of(const std::string& key) { return {{"leaseKey", key}}; }

}  // namespace tailrace::fleet
