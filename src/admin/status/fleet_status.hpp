#pragma once

#include <map>
#include <string>
#include <vector>

#include "admin/status/streams.hpp"
#include "source/kinesis/shard.hpp"
#include "tailrace/error.hpp"

namespace tailrace::inspection {

/// How long the oldest record after a checkpoint has waited.
struct Lag {
  Position checkpoint{};
  Duration behind{};
  /// Otherwise `behind` is only the most that it can be: the reads ended in an empty stretch of the shard, or the lease
  /// does not say where its reader began.
  bool exact = true;
};

struct StreamStatus : StreamRef {
  /// In order of id. Empty if the stream is unknown or has a `failure`.
  std::vector<kinesis::Shard> shards{};
  Duration retention{};
  std::optional<Error> failure{};

  const kinesis::Shard* find_shard(std::string_view shard_id) const;
};

/// The gravest first.
enum class ProblemKind {
  aged_out,
  expiring,
  no_leader,
  hole,
  malformed_item,
  unowned_lease,
  silent_lease,
  stuck_handoff,
  stalled,
  unreadable,
  unmeasured,
  waiting_child,
  hot_shard,
};

std::string_view name_of(ProblemKind kind);

struct Problem {
  ProblemKind kind{};
  /// Keys of leases, mostly.
  std::vector<std::string> subjects;
  /// What is wrong with them, and what to do about it.
  std::string complaint;

  /// One line, which names the first few subjects.
  std::string text() const;
};

struct WorkerLoad {
  std::string id;
  /// Those that are unfinished.
  size_t leases = 0;
  double kibps = 0;
  /// Null for a worker that only its leases give away, as in KCL 2.x.
  const fleet::WorkerReport* report = nullptr;
};

struct ShardStatus {
  const fleet::Lease* lease;
  const Lag* lag;
  /// The gravest first.
  std::vector<ProblemKind> problems{};
};

/// A fleet as seen from outside at one moment.
struct FleetStatus {
  bool single_table = true;
  fleet::TableContents table{};
  WallTime time{};
  /// Those that were asked for.
  std::vector<StreamStatus> streams{};
  /// Both by lease key. A lease is in neither until it has been measured.
  std::map<std::string, Lag> lag{};
  std::map<std::string, Error> read_failures{};
  /// The gravest first.
  std::vector<Problem> problems{};
  /// How many of the first look's symptoms have neither passed nor lasted long enough to be problems.
  size_t undecided = 0;

  std::optional<std::string> leader() const;
  /// These point into the status. The first is in order of id, and the second of key.
  std::vector<WorkerLoad> workers() const;
  std::vector<ShardStatus> shards() const;
};

/// By gravest problem, then by lag. Finished shards come last.
void sort_worst_first(std::vector<ShardStatus>& shards);

}  // namespace tailrace::inspection
