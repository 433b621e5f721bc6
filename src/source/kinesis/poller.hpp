#pragma once

#include "source/kinesis/reader.hpp"

namespace tailrace::kinesis {

/// Reads a shard with GetRecords, within its quotas and its share of memory.
class Poller final : public Reader {
 public:
  Poller(StreamContext& context, const source::ReadOptions& options);

  Task<std::shared_ptr<source::Page>> next() override;
  void disconnect() override {
    cursor_.drop_iterator();
    doubt_stream();
  }

 private:
  /// Null if the read has to be made again: its reply did not fit in memory, or is not believed yet.
  Task<std::shared_ptr<RecordsReply>> read_once();
  Task<> wait_for_room(Reservation& reservation);
  int records_that_fit() const;
  void plan_next_read(const RecordsReply& reply, size_t cost, Instant started);
  void plan_smaller_read(size_t reply_bytes, int limit, Instant started);
  Task<> find_children(RecordsReply& reply);

  cloudwatch::Scope fetch_metrics_;
  Instant next_read_at_{};
  /// A shard that has caught up gets small replies, and need not wait for a turn.
  bool needs_turn_ = true;
  /// The memory that a stored record has lately needed.
  size_t record_cost_;
  /// The memory that the next record alone is known to need, or 0.
  size_t oversized_ = 0;
};

}  // namespace tailrace::kinesis
