#pragma once

#include "consumer/delivery/handler_session.hpp"

namespace tailrace::consumer {

enum class SessionEnd {
  /// The shard is finished, or this worker's tenure on it is over.
  for_good,
  /// The handler cannot go on. A new one is to begin at the stored checkpoint.
  needs_new_handler,
};

/// Takes one handler through Processor's life cycle: initializes it, delivers the shard's pages, and gives it the
/// right ending. `shards` are all of the worker's, and its readers share `turns`.
Task<SessionEnd> consume_shard(HandlerSession& session, const HeldShards& shards, source::ReadTurns& turns);

}  // namespace tailrace::consumer
