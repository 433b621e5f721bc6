#pragma once

#include "consumer/delivery/shard_handler.hpp"
#include "tailrace/consumer.hpp"

namespace tailrace::consumer {

/// Runs an application's Processor on the handler threads, from its construction to its destruction.
class PooledHandler final : public ShardHandler {
 public:
  struct Application {
    ProcessorFactory make_processor;
    DeadLetterCallback dead_letter{};
  };

  PooledHandler(Runtime& runtime, Progress& progress, std::shared_ptr<const Application> application)
      : runtime_(runtime), progress_(progress), application_(std::move(application)) {}
  ~PooledHandler() override;

  Task<> initialize() override;
  Task<> process(Batch batch) override;
  Task<> shard_ended() override;
  Task<> shutdown_requested() override;
  Task<> lease_lost() override;
  Task<> dead_letter(Batch batch, std::string failure) override;

 private:
  Checkpointer checkpointer() const { return {progress_.link(), Progress::every_batch}; }

  Runtime& runtime_;
  Progress& progress_;
  std::shared_ptr<const Application> application_;
  std::shared_ptr<Processor> processor_;
};

/// Makes processors that all call the one handler.
ProcessorFactory processors_calling(BatchHandler handler);

/// Gives a batch of one record to the application's callback, on a handler thread.
Task<> send_dead_letter(Runtime& runtime, std::shared_ptr<const DeadLetterCallback> callback, Batch batch,
                        std::string failure);

}  // namespace tailrace::consumer
