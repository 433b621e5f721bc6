#pragma once

#include "aws/kinesis/subscription.hpp"
#include "consumer/aged_cursor.hpp"
#include "consumer/monitoring/shard_watch.hpp"
#include "consumer/read_doubts.hpp"
#include "consumer/registration.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::consumer {

/// Reads a shard by enhanced fan-out, through one subscription after another, within its share of memory.
class ShardSubscriber final : public ShardReader {
 public:
  /// Reading begins after `position`.
  ShardSubscriber(Registration& registration, const Shared& shared, ShardWatch& watch,
                  std::shared_ptr<MemoryAccount> memory, const fleet::Lease& lease, Position position);

  Task<std::shared_ptr<Fetched>> next() override;
  void disconnect() override {
    subscription_.reset();
    doubts_.note_break();
  }

 private:
  Task<> subscribe();
  Task<std::shared_ptr<Fetched>> receive();
  void take_note(Fetched& fetched);

  Registration& registration_;
  Runtime& runtime_;
  const Settings& settings_;
  const Logger& log_;
  ShardWatch& watch_;
  std::shared_ptr<MemoryAccount> memory_;
  std::string shard_id_;
  ReadDoubts doubts_;
  AgedCursor aged_cursor_;
  kinesis::DecodeOptions decoding_;

  /// Where a new subscription must begin.
  kinesis::Cursor cursor_;
  /// Empty until a subscription has been asked for.
  std::string consumer_arn_;
  Instant subscribe_at_{};
  std::optional<kinesis::Subscription> subscription_;
};

}  // namespace tailrace::consumer
