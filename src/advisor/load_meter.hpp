#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "advisor/traffic.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// An amount for each of a partition's two limits. For a table those are write units and halves of read units, so that
/// an eventually consistent read is a whole number. For a stream they are records and bytes.
using Cost = std::array<int64_t, 2>;

struct MeasuredLoad {
  Cost peak{}, peak_at{}, total{}, throttled{};
  uint64_t requests = 0;
  uint64_t throttled_requests = 0;

  /// Keeps the higher peaks, and adds up the rest.
  void merge(const MeasuredLoad& other);
};

/// What requests cost in a replay, how much a partition serves, and what is reported.
struct ReplayRules {
  ReplayRules(Service service, const Options& options, const Traffic& traffic);

  /// A read that is divided among `read_parts` partitions fetches a share of its bytes from each.
  Cost cost(const Request& request, uint64_t added_bytes = 0, uint64_t read_parts = 1) const;
  double utilisation(const Cost& load) const;
  Demand demand(const MeasuredLoad& measured) const;

  bool is_stream;

  double target_utilisation;
  uint32_t top;
  Time start, end;
  int64_t second;  ///< The microseconds of traffic that are replayed in one second.
  Cost ceiling;
};

/// Over how many shards a key must spread evenly to go from one utilisation of its partition to another.
uint32_t shards_needed(double utilisation, double target_utilisation);

/// Measures requests over a sliding second, separately for each of any number of partitions. A request is throttled if,
/// with those admitted in the second before it, it would pass a ceiling.
class LoadMeter {
 public:
  explicit LoadMeter(const ReplayRules& rules) : second_(rules.second), ceiling_(rules.ceiling) {}

  /// Requests must come in order of time. Returns what was asked of the partition in the second that ends with this
  /// request.
  Cost offer(int64_t time, uint32_t partition, Cost cost);
  /// Returns what it has measured, and starts afresh.
  MeasuredLoad take();

 private:
  struct PartitionLoad {
    uint32_t partition = 0;
    bool used = false;
    Cost offered{}, admitted{};
  };
  struct RecentRequest {
    int64_t time;
    Cost cost;
    uint32_t partition;
    bool admitted;
  };

  PartitionLoad& load_of(uint32_t partition);
  void drop_idle_partitions();
  void expire_oldest();

  int64_t second_;
  Cost ceiling_;
  MeasuredLoad measured_;
  std::deque<RecentRequest> last_second_;
  /// A hash table. Partitions that have gone quiet are dropped when it fills, so it stays small enough for the cache.
  std::vector<PartitionLoad> partitions_ = std::vector<PartitionLoad>(64);
  size_t used_ = 0;
};

}  // namespace tailrace::keys
