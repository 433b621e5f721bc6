#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "aws/cloudwatch/metrics.hpp"
#include "base/memory_budget.hpp"
#include "base/runtime/semaphore.hpp"
#include "source/poll_timetable.hpp"
#include "source/shard.hpp"
#include "tailrace/record.hpp"

namespace tailrace::source {

/// Stored records that were odd in the same way.
struct Anomaly {
  size_t count = 0;
  /// For the log, where it follows the shard's name.
  std::string description{};
};

/// What one read of a shard gave. It may hold no records, which proves neither the tip of the shard nor its end.
struct Page {
  size_t footprint() const { return (buffer ? buffer->capacity() : 0) + (records.capacity() * sizeof(Record)); }

  /// Counts the footprint against the budget. A scanner's pages are outside it.
  Reservation memory{};
  /// The records are views into this.
  std::unique_ptr<std::string> buffer{};
  std::vector<Record> records{};

  /// The records as the service stores them: before any were unpacked, or left out as already read.
  size_t stored_records = 0;
  size_t stored_bytes = 0;
  std::string first_sequence_number{};
  std::string last_sequence_number{};
  Timestamp first_arrival{};
  Timestamp last_arrival{};
  Anomaly misrouted{};
  Anomaly malformed{};
  /// Records that are delivered without a part of their data, and say so.
  Anomaly incomplete{};
  /// The last stored record, if the source has left it out for good. A checkpoint can pass it.
  std::optional<Position> left_out_to{};

  /// How far the end of the page was from the tip of the shard, and whether it was at the tip. Where the service
  /// reports neither, the source works them out, as from the records' arrival times.
  std::chrono::milliseconds lag{};
  bool caught_up = false;
  /// By the service's clock. A scanner does not set it.
  WallTime read_at{};

  /// No page follows this one. That is final, so a source says it only when it is sure.
  bool ends_shard = false;
  /// At the end, those that are known so far. The fleet finds any others in a later listing.
  std::vector<Shard> children{};
  /// The whole shard has left the stream, and this page stands in for its end.
  bool shard_expired = false;
};

/// Records that left the stream before they were read.
struct Gap {
  /// False if a shard that was merely quiet would look the same.
  bool certain;
  std::string description;
  std::string_view remedy = "raise the stream's retention period, or read faster";
};

struct Continuity {
  /// Between the page and the one before it.
  std::optional<Gap> gap{};
  /// Everything that arrived before this time is in the page or in earlier ones.
  std::optional<WallTime> complete_to{};
};

/// Shared by a worker's readers.
struct ReadTurns {
  /// Each takes a permit for a read that may be large.
  Semaphore backlog;
  PollTimetable polls;
};

struct ReadOptions {
  /// Only its id and range count.
  Shard shard;
  /// If this is a sentinel, reading begins at `start_at`, or without that at the oldest record.
  Position after;
  std::optional<WallTime> start_at;
  /// Everything that arrived before this time is known to be behind `after`.
  std::optional<WallTime> read_to;
  /// Its parent has been read, so all of it is wanted.
  bool follows_parent = false;

  std::shared_ptr<MemoryAccount> memory;
  ReadTurns& turns;
  /// Called each time that the reader cannot go on for lack of memory, so that it is not taken for silent.
  std::function<void()> on_lack_of_memory;
  cloudwatch::Scope shard_metrics;
  cloudwatch::Scope stream_metrics;
};

/// A worker's reader of one shard. It keeps within the service's quotas and its share of memory.
class ShardReader {
 public:
  virtual ~ShardReader() = default;

  /// Keeps trying until it has a page, and throws only what `is_fatal`. If it is cancelled, no record is passed over.
  virtual Task<std::shared_ptr<Page>> next() = 0;
  /// For when `next` has been cancelled. Drops any connection, and keeps the place.
  virtual void disconnect() = 0;
  /// Takes each of this reader's pages in turn, before it is delivered. It may run beside `next`.
  virtual Task<Continuity> check_continuity(const Page& page) = 0;
};

struct ScanOptions {
  /// Only its id and range count.
  Shard shard;
  /// Records up to this position are left out. Reading begins there too, unless `from` is given.
  Position after{};
  std::optional<WallTime> from{};
  Duration pause_between_reads{};
  /// For how long a read is tried again after a failure that may pass, such as throttling.
  Duration patience{};
};

/// Reads a shard for a tool, which takes only a few pages and leaves the quota to the workers.
class ShardScanner {
 public:
  virtual ~ShardScanner() = default;

  /// With at most `limit` stored records. After a failure it can be called again.
  virtual Task<Page> next(int limit) = 0;
};

}  // namespace tailrace::source
