#pragma once

#include <map>

#include "admin/status/fleet_status.hpp"
#include "aws/kinesis/stream.hpp"

namespace tailrace::inspection {

/// Whether the lease says where its reader is. Java stores no time for `LATEST` and `AT_TIMESTAMP`.
bool has_known_place(const fleet::Lease& lease);

/// Measures lag by finding the first record after each checkpoint. A shard's read quota belongs to its consumers, so
/// this asks for two records at most, and remembers what it found for as long as the checkpoint stays.
class LagMeter {
 public:
  explicit LagMeter(aws::Client& kinesis) : kinesis_(kinesis) {}

  /// Fills in the lags. It begins no read after `deadline`, and the next call begins with the shards that missed out.
  Task<> measure(FleetStatus& status, Instant deadline);

 private:
  struct Reading {
    Position checkpoint;
    std::optional<WallTime> start_at;
    Instant taken_at = Instant::min();
    /// Where the search goes on. Nothing before it is unread.
    std::string iterator{};
    std::optional<WallTime> oldest_unread{};
    bool shard_ended = false;
    /// Outlasts the checkpoint, until the next measurement.
    std::optional<Lag> lag{};
    std::optional<Error> failure{};
    /// The last reads made headway through an empty stretch, so the next ones follow at once.
    bool crossing = false;
    bool skipped_ahead = false;
  };

  struct Due {
    const StreamStatus* stream;
    const fleet::Lease* lease;
    Reading* reading;
  };

  std::vector<Due> take_stock(const FleetStatus& status);
  Task<> read_once(kinesis::Stream& stream, const fleet::Lease& lease, Reading& reading);
  Task<> skip_ahead(kinesis::Stream& stream, const fleet::Lease& lease, Reading& reading);
  Task<> take_reading(const Due& due, Instant deadline);

  aws::Client& kinesis_;
  std::map<std::string, Reading> readings_;
};

}  // namespace tailrace::inspection
