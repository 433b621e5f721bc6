#pragma once

#include <map>
#include <memory>

#include "base/logger.hpp"
#include "base/runtime/task_group.hpp"
#include "fleet/shard_allocator.hpp"
#include "fleet/streams.hpp"

namespace tailrace::fleet {

/// Reads every shard, parents before children, with its leases in memory and no table.
class SoleReader final : public ShardAllocator {
 public:
  SoleReader(Streams& streams, const Logger& log, ReadShard read_shard, TaskGroup::FailureHandler on_failure);

  Task<> join() override;
  Task<> run() override;
  Task<> leave(Duration grace) override;
  Task<bool> is_done_except_for(std::set<std::string> shards) override;

 private:
  class LocalTenure;

  Task<> sync_streams();
  Task<> begin_ready_shards(Streams::Listed stream);
  Task<> read(std::shared_ptr<LocalTenure> tenure);

  Streams& streams_;
  Runtime& runtime_;
  const Logger& log_;
  ReadShard read_shard_;
  /// Where each stream that is being read began.
  std::map<std::string, std::optional<WallTime>> began_at_;
  std::map<std::string, std::shared_ptr<LocalTenure>> tenures_;
  /// The streams with a finished shard whose children have not been begun.
  std::set<std::string> streams_to_sync_;
  bool syncing_ = false;
  uint64_t synced_revision_ = 0;
  Signal changed_;
  TaskGroup tasks_;
};

}  // namespace tailrace::fleet
