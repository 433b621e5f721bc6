#pragma once

#include "base/logger.hpp"
#include "base/settings/settings.hpp"
#include "consumer/aged_cursor.hpp"
#include "consumer/monitoring/shard_watch.hpp"
#include "consumer/read_doubts.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::consumer {

/// Reads a shard with GetRecords, within its quotas and its share of memory.
class ShardPoller final : public ShardReader {
 public:
  /// Reading begins after `position`.
  ShardPoller(kinesis::Stream& stream, Shared& shared, ShardWatch& watch, std::shared_ptr<MemoryAccount> memory,
              const fleet::Lease& lease, Position position);

  Task<std::shared_ptr<Fetched>> next() override;
  void disconnect() override {
    iterator_.clear();
    doubts_.note_break();
  }

 private:
  Task<std::shared_ptr<Fetched>> fetch();
  Task<> wait_for_memory(Reservation& reservation);
  int records_that_fit() const;
  void take_note(const Fetched& fetched, size_t cost, Instant started);
  void note_discarded(size_t reply_bytes, int limit, Instant started);
  Task<> find_children(kinesis::RecordsReply& reply);

  kinesis::Stream& stream_;
  Runtime& runtime_;
  const Settings& settings_;
  const Logger& log_;
  ShardWatch& watch_;
  Semaphore& backlog_turns_;
  std::shared_ptr<MemoryAccount> memory_;
  std::string shard_id_;
  ReadDoubts doubts_;
  AgedCursor aged_cursor_;
  kinesis::DecodeOptions decoding_;

  /// Where a new iterator must begin.
  kinesis::Cursor cursor_;
  std::string iterator_;
  Instant next_read_at_{};
  /// The last reply ended the shard without naming its children.
  bool end_in_doubt_ = false;
  /// A shard that has caught up need not wait in line.
  bool needs_turn_ = true;
  /// The memory that a stored record has lately needed.
  size_t record_cost_;
  /// The memory that the next record alone is known to need.
  size_t oversized_ = 0;
};

}  // namespace tailrace::consumer
