#pragma once

#include <map>
#include <memory>

#include "admin/status/observation.hpp"

namespace tailrace::admin {

/// Whether the lease says where its reader is. Java stores no time for `LATEST` and `AT_TIMESTAMP`.
bool has_known_place(const fleet::Lease& lease);

/// Measures lag by finding the first record after each checkpoint. A shard's read quota belongs to its consumers, so
/// this asks for two records at most, and remembers what it found for as long as the checkpoint stays.
class LagMeter {
 public:
  LagMeter(Runtime& runtime, const source::Catalog& catalog) : runtime_(runtime), catalog_(catalog) {}

  /// Fills in the lags. It begins no read after `deadline`, and the next call begins with the shards that missed out.
  Task<> measure(Observation& seen, Instant deadline);

 private:
  /// The search for one lease's oldest unread record.
  struct Search {
    /// It begins anew when either of these changes. Only the next two members are kept.
    Position checkpoint{};
    std::optional<WallTime> start_at{};
    Instant read_at = Instant::min();
    std::optional<MeasuredLag> lag{};

    /// Keeps the scanner's stream alive.
    std::shared_ptr<source::Stream> stream{};
    /// Where the search goes on. Nothing before it is unread.
    std::unique_ptr<source::ShardScanner> scanner{};
    std::optional<WallTime> oldest_unread{};
    bool shard_ended = false;
    std::optional<Error> failure{};
    /// The last reads got further through an empty stretch, so the next ones follow at once.
    bool crossing = false;
    bool skipped_ahead = false;
  };

  struct Due {
    const fleet::Lease* lease;
    Search* search;
  };

  std::vector<Due> searches_due(const Observation& seen);
  Task<> read_once(const fleet::Lease& lease, Search& search);
  Task<> continue_search(const fleet::Lease& lease, Search& search, Instant deadline);

  Runtime& runtime_;
  const source::Catalog& catalog_;
  /// By lease key.
  std::map<std::string, Search> searches_;
};

}  // namespace tailrace::admin
