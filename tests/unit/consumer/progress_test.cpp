#include "consumer/progress.hpp"

#include <gtest/gtest.h>

#include "consumer/memory_budget.hpp"
#include "simulation/cloud.hpp"

namespace tailrace::consumer {
namespace {

class RecordingTenure final : public coordination::Tenure {
 public:
  using Tenure::Tenure;
  const metadata::Lease& lease() const override { return stored; }
  State state() const override { return State::held; }
  void count_delivered(size_t /*bytes*/) override {}
  void advance(const Position& position) override { advanced = position; }
  Task<> checkpoint(Position position) override {
    stored.checkpoint = position;
    co_return;
  }
  Task<> prepare(PreparedCheckpoint prepared) override {
    stored.prepared = prepared;
    co_return;
  }
  Task<> finish(std::vector<kinesis::Shard> /*children*/) override { return checkpoint(Position::shard_end()); }

  metadata::Lease stored{.key = "shard"};
  Position advanced;
};

class Acknowledging : public testing::Test {
 protected:
  uint64_t deliver(const char* sequence_number) {
    const Record record({.sequence_number = sequence_number});
    return progress.begin({&record, 1}, nullptr, {})->id;
  }

  simulation::Cloud cloud;
  simulation::Process process = cloud.process();
  RecordingTenure tenure{process};
  Progress progress{process, tenure, CheckpointMode::automatic, "stream"};
};

TEST_F(Acknowledging, CommitsOnlyTheFinishedPrefix) {
  const std::array batches{deliver("1"), deliver("2"), deliver("3"), deliver("4")};
  progress.acknowledge(batches[1]);
  progress.acknowledge(batches[3]);
  EXPECT_EQ(tenure.advanced, Position::trim_horizon());
  progress.acknowledge(batches[0]);
  EXPECT_EQ(tenure.advanced, Position("2"));
}

TEST_F(Acknowledging, ACheckpointCannotPassAnUnfinishedBatch) {
  const std::array batches{deliver("1"), deliver("2")};
  EXPECT_THROW(process.run(progress.checkpoint(Position("2"), batches[1])), Error);
  EXPECT_THROW(process.run(progress.checkpoint(Position::shard_end(), batches[0])), Error);
  process.run(progress.checkpoint({}, batches[1]));
  process.run(progress.checkpoint(Position::latest(), batches[0]));
  EXPECT_EQ(tenure.stored.checkpoint, Position::trim_horizon());
  process.run(progress.checkpoint({}, batches[0]));
  EXPECT_EQ(tenure.stored.checkpoint, Position("1"));
}

TEST_F(Acknowledging, AnAnswerToAnEarlierAttemptIsIgnored) {
  const uint64_t failed = deliver("1");
  progress.reject(failed);
  progress.withdraw(failed);
  deliver("1");
  progress.acknowledge(failed);
  EXPECT_FALSE(progress.any_rejected());
  EXPECT_FALSE(progress.all_acknowledged());
}

TEST(MemoryBudget, ABlockedShardCannotStarveAnother) {
  const auto budget = std::make_shared<MemoryBudget>(1000);
  const auto blocked = std::make_shared<MemoryAccount>(budget);
  const auto other = std::make_shared<MemoryAccount>(budget);
  {
    Reservation hoard(blocked);
    Reservation fair(other);
    EXPECT_TRUE(hoard.try_grow_to(500, false));
    EXPECT_FALSE(hoard.try_grow_to(501, false));
    EXPECT_EQ(other->room(), 250);
    EXPECT_FALSE(fair.try_grow_to(251, false));
    EXPECT_TRUE(fair.try_grow_to(500, true));
    EXPECT_FALSE(fair.try_grow_to(501, true));
  }
  EXPECT_EQ(budget->used(), 0);
}

}  // namespace
}  // namespace tailrace::consumer
