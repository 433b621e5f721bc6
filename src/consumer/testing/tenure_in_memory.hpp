#pragma once

#include "fleet/leases/tenure.hpp"
#include "tailrace/batch.hpp"

namespace tailrace {

/// A lease that is never lost, and whose every write lands at once.
class TenureInMemory final : public fleet::Tenure {
 public:
  TenureInMemory(Runtime& runtime, const ShardInfo& shard) : Tenure(runtime) {
    lease_.key = fleet::lease_key(shard.stream_id, shard.shard_id);
    lease_.checkpoint = shard.checkpoint;
    lease_.prepared = shard.prepared;
  }

  const fleet::Lease& lease() const override { return lease_; }
  State state() const override { return State::held; }
  void count_delivered(size_t /*bytes*/) override {}
  void advance(const Position& position) override { lease_.checkpoint = std::max(lease_.checkpoint, position); }
  Task<> checkpoint(Position position) override {
    advance(position);
    lease_.prepared.reset();
    co_return;
  }
  Task<> prepare(PreparedCheckpoint prepared) override {
    lease_.prepared = std::move(prepared);
    co_return;
  }
  Task<> finish(std::vector<source::Shard> /*children*/) override { return checkpoint(Position::shard_end()); }

 private:
  fleet::Lease lease_;
};

}  // namespace tailrace
