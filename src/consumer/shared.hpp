#pragma once

#include <list>
#include <map>
#include <set>

#include "aws/cloudwatch/metrics.hpp"
#include "base/runtime/semaphore.hpp"
#include "consumer/delivery/shard_handler.hpp"
#include "consumer/gap_finder.hpp"
#include "consumer/monitoring/published_snapshot.hpp"
#include "fleet/streams.hpp"

namespace tailrace::consumer {

class ShardWatch;

/// What the application has paused.
struct Pauses {
  bool everything = false;
  /// Each is a stream's name or id, and a shard's id.
  std::set<std::pair<std::string, std::string>> shards{};
};

/// What the shards of one worker have in common.
struct Shared {
  Runtime& runtime;
  const Logger& log;
  const Settings& settings;
  fleet::Streams& streams;
  cloudwatch::Metrics& metrics;
  std::shared_ptr<MemoryBudget> memory;
  Counters& counters;
  HandlerFactory make_handler;

  Semaphore backlog_turns{runtime, memory->backlog_turns()};
  Pauses pauses{};
  /// Each enters and removes itself.
  std::list<ShardWatch*> watches{};
  /// By the stream's id.
  std::map<std::string, Retention> retentions{};
  std::map<std::string, std::shared_ptr<StreamOutcomes>> outcomes{};

  /// No further batch is delivered.
  bool stopping = false;
  /// Towards `stopAfterRecords`: those that have been delivered, and those too that are with a handler now.
  uint64_t records_done = 0;
  uint64_t records_claimed = 0;
  /// The shards in hand that have been read to their tip at least once.
  std::set<std::string> caught_up{};
  /// Notified when any of these four changes.
  Signal changed{runtime};
};

}  // namespace tailrace::consumer
