#pragma once

#include <memory>
#include <set>

#include "consumer/delivery/shard_handler.hpp"
#include "tables/sinks/pipeline.hpp"

namespace tailrace::sinks {

/// Writes the batches of one shard, for as long as one handler has it. It must not outlive its pipeline. It can be made
/// on any thread, but is used and destroyed on the pipeline's.
class ShardWriter final : public consumer::ShardHandler {
 public:
  explicit ShardWriter(Pipeline& pipeline) : pipeline_(pipeline) {}
  ShardWriter(const ShardWriter&) = delete;
  ShardWriter& operator=(const ShardWriter&) = delete;
  ~ShardWriter() override { withdraw_all(); }

  /// Returns once the batch is queued and deferred. In a run with a set end, it returns once the batch is stored.
  Task<> process(Batch batch) override;
  Task<> lease_lost() override { co_return withdraw_all(); }
  /// Withdraws what is deferred with a warning, for a stop that has waited long enough.
  void abandon();

 private:
  /// Sends no more of the deferred batches, and drops their Acks, so that they are read again.
  void withdraw_all();

  Pipeline& pipeline_;
  std::set<std::shared_ptr<RecordGroup>> deferred_;
};

}  // namespace tailrace::sinks
