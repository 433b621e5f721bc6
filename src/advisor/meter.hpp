#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <vector>

#include "advisor/trace.hpp"
#include "tailrace/keys.hpp"

namespace tailrace::keys {

/// What a request takes from each of a partition's two ceilings. For a table those are write units and halves of read
/// units; for a stream, records and bytes.
using Cost = std::array<int64_t, 2>;

struct Tally {
  Cost peak{}, peak_at{}, total{}, throttled{};
  uint64_t requests = 0;
  uint64_t throttled_requests = 0;

  /// Keeps the higher peaks, and adds up the rest.
  void merge(const Tally& other);
};

/// The terms of a replay.
struct Rules {
  Rules(Service service, const Options& options);

  Cost cost(const Event& event, uint64_t added_bytes = 0, uint64_t read_parts = 1) const;
  double utilisation(const Cost& load) const;
  Demand demand(const Tally& tally) const;

  bool is_stream;
  bool eventual_reads;
  double target_utilisation;
  int64_t second;  ///< The microseconds of traffic that are replayed in one second.
  Cost ceiling;
  uint64_t unstated_read_bytes = 0;
};

/// Measures requests over a sliding second, apart for each of any number of partitions. A request is throttled if,
/// with those admitted in the second before it, it would pass a ceiling.
class Meter {
 public:
  explicit Meter(const Rules& rules) : second_(rules.second), ceiling_(rules.ceiling) {}

  /// Times must not fall. Returns what was asked of the partition in the second that ends with this request.
  Cost offer(int64_t time, uint32_t partition, Cost cost);
  /// Starts afresh.
  Tally take();

 private:
  struct Window {
    uint32_t partition = 0;
    bool used = false;
    Cost offered{}, admitted{};
  };
  struct Pending {
    int64_t time;
    Cost cost;
    uint32_t partition;
    bool admitted;
  };

  Window& window(uint32_t partition);
  void drop_idle_windows();
  void expire_oldest();

  int64_t second_;
  Cost ceiling_;
  Tally tally_;
  std::deque<Pending> pending_;
  /// A hash table. Partitions that have gone quiet are dropped when it fills, so it stays small enough for the cache.
  std::vector<Window> windows_ = std::vector<Window>(64);
  size_t used_ = 0;
};

}  // namespace tailrace::keys
