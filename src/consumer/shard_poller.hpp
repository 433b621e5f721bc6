#pragma once

#include "consumer/memory_budget.hpp"
#include "kinesis/records_reply.hpp"
#include "kinesis/stream.hpp"
#include "metadata/items.hpp"
#include "settings/settings.hpp"
#include "support/logger.hpp"

namespace tailrace::consumer {

/// The records of one read, and the memory that they count for.
struct Fetched {
  Reservation memory;
  kinesis::RecordsReply reply;
  bool caught_up = false;
};

/// Reads a shard with GetRecords, within its quotas and its share of memory.
class ShardPoller {
 public:
  /// Reading begins after `position`.
  ShardPoller(kinesis::Stream& stream, const Settings& settings, const Logger& log,
              std::shared_ptr<MemoryAccount> memory, const metadata::Lease& lease, Position position);

  /// Keeps trying until it has a reply, which may hold no records. Throws only what needs a person.
  Task<std::shared_ptr<Fetched>> next();

 private:
  Task<std::shared_ptr<Fetched>> fetch();
  Task<int> wait_for_memory(Reservation& reservation);
  void take_note(const Fetched& fetched, size_t cost, Instant started);
  Task<std::shared_ptr<Fetched>> end_if_expired();
  Task<> find_children(kinesis::RecordsReply& reply);

  kinesis::Stream& stream_;
  Runtime& runtime_;
  const Settings& settings_;
  const Logger& log_;
  std::shared_ptr<MemoryAccount> memory_;
  std::string shard_id_;
  kinesis::DecodeOptions decoding_;

  /// Where a new iterator must begin.
  kinesis::Cursor cursor_;
  std::string iterator_;
  Instant next_read_at_{};
  /// The memory that a stored record has lately needed.
  size_t record_cost_ = 4096;
  /// The memory that the next record alone is known to need.
  size_t oversized_ = 0;
};

}  // namespace tailrace::consumer
