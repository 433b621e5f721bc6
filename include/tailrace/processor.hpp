#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "tailrace/batch.hpp"

namespace tailrace {

namespace detail {
class HandlerProvider;
}

/// Handles one shard for as long as this worker holds it. Calls on one processor never overlap, though they come from
/// different threads; those of different shards run side by side.
///
/// The order is `initialize`, any number of `process`, and then one of the three endings. `lease_lost` can also follow
/// either of the others, if the lease goes before their work is stored.
class Processor {
 public:
  virtual ~Processor() = default;

  /// If it throws, it is called again after a pause.
  virtual void initialize(const ShardInfo& /*shard*/) {}
  /// Returning acknowledges the batch, unless it was deferred. Throwing has its records delivered again, in time in
  /// smaller batches.
  virtual void process(const Batch& batch) = 0;

  /// Every record has been delivered. Once this returns and all are acknowledged, the shard is marked finished and its
  /// children begin. If it throws, it is called again after a pause. So it is with explicit checkpoints, for as long as
  /// none covers the last record. If an Ack is dropped after this was called, the processor gets no further call, and
  /// a new one reads on from the checkpoint.
  virtual void shard_ended(const Checkpointer& /*checkpointer*/) {}
  /// The worker is stopping or handing the shard over. Checkpoints and acknowledgements still count.
  virtual void shutdown_requested(const Checkpointer& /*checkpointer*/) {}
  /// Another worker may already be reading the shard. Nothing more can be checkpointed.
  virtual void lease_lost() {}
};

/// Called from several threads at once, each time that a shard is taken up.
using ProcessorFactory = std::function<std::unique_ptr<Processor>()>;

/// `Processor::process` alone. Called from several threads at once, but never for the same shard.
using BatchHandler = std::function<void(const Batch&)>;

/// A handler that is part of the library, such as a Sink. A consumer gives it batches without using a handler thread.
/// Copies share everything, and a consumer keeps one for as long as it runs.
class BuiltInHandler {
 protected:
  explicit BuiltInHandler(std::shared_ptr<detail::HandlerProvider> provider) : provider_(std::move(provider)) {}
  detail::HandlerProvider& provider() const { return *provider_; }

 private:
  friend class Consumer;

  std::shared_ptr<detail::HandlerProvider> provider_;
};

}  // namespace tailrace
