#pragma once

#include <span>
#include <unordered_map>

#include "producer/pacer.hpp"
#include "producer/pending.hpp"

namespace tailrace::producer {

/// An unbroken run of failures.
class FailureStreak {
 public:
  void note_failure(Instant now, Instant sent_at) {
    if (!is_running_ || sent_at - last_ > longest_gap) first_ = now;
    last_ = now;
    is_running_ = true;
  }
  void end() { is_running_ = false; }
  bool is_running() const { return is_running_; }
  Duration length() const { return is_running_ ? last_ - first_ : Duration::min(); }

 private:
  /// Longer than any backoff. After such a gap, there was nothing to send.
  static constexpr Duration longest_gap = 10s;

  bool is_running_ = false;
  Instant first_{};
  Instant last_{};
};

/// The records that may be sent to one shard, or to a stream that is paced as a whole.
struct Lane {
  /// Empty for a whole stream.
  std::string shard_id;
  kinesis::HashRange range;
  Pacer pacer;
  OldestFirst ready{};
  size_t entries_in_flight = 0;
  FailureStreak failures{};
  uint64_t records_stored = 0;
  uint64_t entries_throttled = 0;
};

/// Holds the records that have no outcome, and knows which of them may be sent.
///
/// A call can store one entry and refuse an earlier one, and calls in flight can pass each other. So only one entry of
/// a key is ever on its way. Each key's records form a chain, and only the record that leads it is in a lane. The next
/// one gets there when that is stored. An aggregate may take several from the front of a chain, since it is stored
/// whole or not at all.
class Queues {
 public:
  struct Chain {
    Pending* head;
    Pending* tail;
    size_t length;
  };

  /// With no shards, or if keys do not choose the shard, there is one lane for `shard_count` shards.
  void arrange(Instant now, std::span<const kinesis::Shard> open_shards, size_t shard_count, bool distributes_by_key);

  void add(PendingPtr record);
  /// For the records of an entry, in their order.
  void note_stored(Pending& record);
  /// For each record of an entry that has not been stored.
  void put_back(const PendingPtr& record);
  /// Takes out a record that leads and is in no lane, with the rest of its chain. Call it in place of `put_back`.
  std::vector<PendingPtr> remove_chain(PendingPtr record);

  /// In the order of their ranges. An entry in flight keeps its lane alive through a reshard.
  const std::vector<std::shared_ptr<Lane>>& lanes() const { return lanes_; }
  size_t lane_index_of(HashKey hash) const;
  /// The records without a key, which any lane may take.
  OldestFirst& keyless() { return keyless_; }
  const OldestFirst& keyless() const { return keyless_; }
  const std::unordered_map<HashKey, Chain, LowBits>& chains() const { return chains_; }
  /// When a record may next be sent, if any is ready.
  std::optional<Instant> next_send_time() const;

 private:
  void make_ready(PendingPtr record);
  void break_chains(std::vector<PendingPtr>& freed);

  std::vector<std::shared_ptr<Lane>> lanes_;
  OldestFirst keyless_;
  std::unordered_map<HashKey, Chain, LowBits> chains_;
  bool keeps_order_ = true;
};

}  // namespace tailrace::producer
