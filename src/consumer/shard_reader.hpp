#pragma once

#include "aws/kinesis/records_reply.hpp"
#include "aws/kinesis/stream.hpp"
#include "base/logger.hpp"
#include "base/settings/settings.hpp"
#include "consumer/delivery/memory_budget.hpp"
#include "fleet/store/items.hpp"

namespace tailrace::consumer {

/// Beside a reply's own bytes, decoding needs room for the list of its records.
inline constexpr size_t decoding_factor = 2;
inline constexpr Duration memory_poll_interval = 50ms;

/// The records of one read, and the memory that they count for.
struct Fetched {
  Reservation memory;
  kinesis::RecordsReply reply;
  bool caught_up = false;
  /// The shard has left the stream, and this stands in for its end.
  bool shard_expired = false;
  /// By the service's clock.
  WallTime read_at{};
};

/// Reads one shard onwards from a position, by polling or by fan-out.
class ShardReader {
 public:
  virtual ~ShardReader() = default;

  /// Keeps trying until it has a reply, which may hold no records. Throws only what needs a person.
  virtual Task<std::shared_ptr<Fetched>> next() = 0;
  /// For when `next` has been cancelled. Drops the iterator or the subscription, and keeps the place.
  virtual void disconnect() = 0;
};

kinesis::DecodeOptions decoding_for(const fleet::Lease& lease, Position after, const Settings& settings);

/// Decodes on the pool. Aggregates may expand into half of `room`, and beyond that the reply is truncated.
Task<std::shared_ptr<Fetched>> decode(Runtime& runtime, std::string body, Reservation memory, size_t room,
                                      kinesis::DecodeOptions options);

std::vector<kinesis::Shard> children_in(std::vector<kinesis::Shard> listing, const std::string& shard_id);

}  // namespace tailrace::consumer
