#pragma once

#include "base/runtime/runtime.hpp"
#include "producer/queues.hpp"

namespace tailrace::producer {

/// One record, or one aggregate.
struct PlannedEntry {
  bool is_aggregate() const { return record_count > 1; }

  std::shared_ptr<Lane> lane;
  /// Its part of `PlannedCall::records`.
  size_t first_record = 0;
  size_t record_count = 0;
  /// As a shard's limit counts them.
  size_t bytes = 0;
  /// The hash key that chooses its shard.
  HashKey routed_by = 0;
  /// For its records that have no key: a random one, and the explicit hash key that takes them to the lane's shard.
  std::string stand_in_key{};
  std::string explicit_hash_key{};
  std::string aggregate{};
};

struct PlannedCall {
  std::span<const PendingPtr> records_of(const PlannedEntry& entry) const {
    return std::span(records).subspan(entry.first_record, entry.record_count);
  }
  /// Views of this call.
  std::vector<kinesis::Entry> to_entries() const;

  std::vector<PendingPtr> records;
  std::vector<PlannedEntry> entries;
  size_t bytes = 0;
};

/// Chooses what each PutRecords call carries. The lanes take turns, and each gives its oldest records for as long as
/// its pacer admits them.
class CallPlanner {
 public:
  struct Rules {
    bool aggregate = false;
    std::string resend_promise{};
    /// No record may pass an earlier one of another key.
    bool in_sequence = false;
  };

  CallPlanner(Runtime& runtime, Queues& queues) : runtime_(runtime), queues_(queues) {}

  /// Its records are in flight from now on. It has no entries if nothing may be sent.
  PlannedCall plan(Rules rules);

 private:
  /// A lane's turn at filling the call.
  struct Turn {
    const std::shared_ptr<Lane>& lane;
    /// How many more of the records without a key are its share.
    size_t keyless_left = 0;
    /// Only records sent before this one may go.
    uint64_t barrier = UINT64_MAX;
  };

  void take_turn(Turn turn);
  /// The one of these queues that has the oldest record that may go, or null.
  OldestFirst* oldest_of(const Turn& turn, OldestFirst& followers);
  bool has_room_for(size_t bytes) const;
  const Pending& take(Turn& turn, OldestFirst& queue, PlannedEntry& entry);
  void fill_aggregate(Turn& turn, PlannedEntry& entry, OldestFirst& followers);
  void choose_stand_ins(PlannedEntry& entry, bool may_choose_shard);

  Runtime& runtime_;
  Queues& queues_;
  size_t first_lane_ = 0;

  // Of the call in hand.
  Rules rules_;
  Instant now_{};
  PlannedCall call_;
  bool is_full_ = false;
};

}  // namespace tailrace::producer
