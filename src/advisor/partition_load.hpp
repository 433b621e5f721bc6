#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tailrace::keys {

/// An amount for each of a partition's two limits. For a table those are write units and halves of read units, so that
/// an eventually consistent read is a whole number. For a stream they are records and bytes. No request is free.
using Cost = std::array<int64_t, 2>;

/// The requests that a partition has had in the last second.
struct PartitionLoad {
  /// Counts a request as offered, and also as admitted unless that would pass a ceiling.
  bool try_admit(Cost cost, Cost ceiling);
  void forget(Cost cost, bool was_throttled);
  bool is_idle() const { return offered[0] == 0 && offered[1] == 0; }

  Cost offered{}, admitted{};
};

/// The load of each part of a divided partition. There can be as many parts as requests, so only those that have a load
/// are kept, which mostly fit the processor's cache.
class BusyParts {
 public:
  /// An idle part must be offered a request before the next call.
  PartitionLoad& load_of(uint32_t part);
  void forget(uint32_t part, Cost cost, bool was_throttled);

 private:
  struct Slot {
    uint32_t part = 0;
    bool is_used = false;
    PartitionLoad load;
  };

  size_t home_of(uint32_t part) const;
  /// Where the part is, or else where it would go.
  size_t position_of(uint32_t part) const;
  void remove(size_t position);
  void grow();

  /// A hash table with linear probing.
  std::vector<Slot> slots_ = std::vector<Slot>(256);
  size_t mask_ = slots_.size() - 1;
  size_t used_ = 0;
};

}  // namespace tailrace::keys
