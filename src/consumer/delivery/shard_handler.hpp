#pragma once

#include <functional>
#include <memory>

#include "consumer/delivery/progress.hpp"
#include "tailrace/batch.hpp"

namespace tailrace::consumer {

/// Processor's contract, as coroutines on the control thread, where they must not block.
class ShardHandler {
 public:
  virtual ~ShardHandler() = default;

  virtual Task<> initialize() { co_return; }
  virtual Task<> process(Batch batch) = 0;
  virtual Task<> shard_ended() { co_return; }
  virtual Task<> shutdown_requested() { co_return; }
  virtual Task<> lease_lost() { co_return; }
  /// After `process` has failed at this one record: whether that is sure to be its doing, and not an earlier record's.
  virtual Task<bool> fails_by_itself(Batch /*batch*/) { co_return true; }
};

/// The Progress names the shard and takes checkpoints. It outlives the handler.
using HandlerFactory = std::function<std::unique_ptr<ShardHandler>(Progress&)>;

}  // namespace tailrace::consumer
