#pragma once

#include "consumer/delivery/shard_handler.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::consumer {

/// Runs an application's Processor on the handler threads, from its construction to its destruction.
class PooledHandler final : public ShardHandler {
 public:
  PooledHandler(Runtime& runtime, Progress& progress, std::shared_ptr<const ProcessorFactory> make_processor)
      : runtime_(runtime), progress_(progress), make_processor_(std::move(make_processor)) {}
  ~PooledHandler() override;

  Task<> initialize() override;
  Task<> process(Batch batch) override;
  Task<> shard_ended() override;
  Task<> shutdown_requested() override;
  Task<> lease_lost() override;

 private:
  Checkpointer checkpointer() const { return {progress_.link(), Progress::every_batch}; }

  Runtime& runtime_;
  Progress& progress_;
  std::shared_ptr<const ProcessorFactory> make_processor_;
  std::shared_ptr<Processor> processor_;
};

/// Makes processors that all call the one handler.
ProcessorFactory processors_calling(BatchHandler handler);

}  // namespace tailrace::consumer
