#pragma once

#include <map>
#include <memory>

#include "coordination/tenure.hpp"
#include "kinesis/stream.hpp"
#include "runtime/task_group.hpp"
#include "support/logger.hpp"

namespace tailrace::coordination {

/// Reads every shard, parents before children, with its leases in memory and no table.
class SoleReader final : public ShardSource {
 public:
  SoleReader(kinesis::Stream& stream, const Logger& log, Start start, ReadShard read_shard,
             TaskGroup::FailureHandler on_failure);
  ~SoleReader() override;

  Task<> join() override;
  Task<> run() override;
  Task<> leave(Duration grace) override;
  Task<bool> has_nothing_but(std::set<std::string> shards) override;

 private:
  class LocalTenure;

  Task<> begin_ready_shards();
  Task<> read(LocalTenure& tenure);

  kinesis::Stream& stream_;
  Runtime& runtime_;
  const Logger& log_;
  Start start_;
  ReadShard read_shard_;
  std::optional<WallTime> start_at_;
  std::map<std::string, std::unique_ptr<LocalTenure>> tenures_;
  /// How many shards have finished, and for how many of those the children have been begun.
  size_t finished_ = 0;
  size_t followed_ = 0;
  Signal changed_;
  TaskGroup tasks_;
};

}  // namespace tailrace::coordination
