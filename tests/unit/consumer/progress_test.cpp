#include "consumer/delivery/progress.hpp"

#include <gtest/gtest.h>

#include "base/memory_budget.hpp"
#include "base/runtime/semaphore.hpp"
#include "consumer/testing/tenure_in_memory.hpp"
#include "simulation/cloud.hpp"

namespace tailrace::consumer {
namespace {

class Acknowledging : public testing::Test {
 protected:
  uint64_t deliver(const char* sequence_number) {
    const Record record({.sequence_number = sequence_number});
    return progress.begin({&record, 1}, nullptr, {})->id;
  }

  simulation::Cloud cloud;
  simulation::Process process = cloud.process();
  TenureInMemory tenure{process, {.stream = "stream", .shard_id = "shard"}};
  Progress progress{process, tenure, CheckpointMode::automatic, "stream"};
};

TEST_F(Acknowledging, CommitsOnlyTheFinishedPrefix) {
  const std::array batches{deliver("1"), deliver("2"), deliver("3"), deliver("4")};
  progress.acknowledge(batches[1]);
  progress.acknowledge(batches[3]);
  EXPECT_EQ(tenure.lease().checkpoint, Position::trim_horizon());
  progress.acknowledge(batches[0]);
  EXPECT_EQ(tenure.lease().checkpoint, Position("2"));
}

TEST_F(Acknowledging, ACheckpointCannotPassAnUnfinishedBatch) {
  const std::array batches{deliver("1"), deliver("2")};
  EXPECT_THROW(process.run(progress.checkpoint(Position("2"), batches[1])), Error);
  EXPECT_THROW(process.run(progress.checkpoint(Position::shard_end(), batches[0])), Error);
  process.run(progress.checkpoint({}, batches[1]));
  process.run(progress.checkpoint(Position::latest(), batches[0]));
  EXPECT_EQ(tenure.lease().checkpoint, Position::trim_horizon());
  process.run(progress.checkpoint({}, batches[0]));
  EXPECT_EQ(tenure.lease().checkpoint, Position("1"));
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

TEST_F(Acknowledging, ARetryOfFinishedRecordsBreaksNoInvariant) {
  const uint64_t acknowledged_before_its_handler_threw = deliver("1");
  progress.acknowledge(acknowledged_before_its_handler_threw);
  progress.withdraw(acknowledged_before_its_handler_threw);
  const std::array batches{deliver("1"), deliver("2")};
  progress.acknowledge(batches[1]);
  process.run(progress.checkpoint());
  EXPECT_EQ(tenure.lease().checkpoint, Position("1"));
  progress.acknowledge(batches[0]);
  EXPECT_EQ(tenure.lease().checkpoint, Position("2"));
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

TEST(MemoryBudget, AShardAmongHundredsStillGetsEnoughForARequest) {
  const auto budget = std::make_shared<MemoryBudget>(size_t{128} << 20);
  std::list<MemoryAccount> accounts;
  for (int shard = 0; shard < 640; ++shard) accounts.emplace_back(budget);
  EXPECT_EQ(budget->backlog_turns(), 32);
  EXPECT_EQ(accounts.front().room(), size_t{2} << 20);
}

TEST(Semaphore, GoInOrderAndSurviveCancelledWaiters) {
  simulation::Cloud cloud;
  simulation::Process process = cloud.process();
  Semaphore turns(process, 1);
  std::string served;
  const auto use = [&](char name) -> Task<> {
    const Semaphore::Permit turn = co_await turns.acquire();
    served += name;
    co_await process.sleep(1s);
  };
  Semaphore::Permit first = process.run(turns.acquire());
  TaskGroup about_to_be_served(process);
  TaskGroup still_waiting(process);
  TaskGroup patient(process);
  about_to_be_served.spawn(use('a'));
  patient.spawn(use('b'));
  still_waiting.spawn(use('c'));
  patient.spawn(use('d'));
  process.run(process.sleep(5s));
  EXPECT_EQ(served, "");

  first = {};
  about_to_be_served.cancel();
  still_waiting.cancel();
  process.run(patient.join());
  process.run(use('e'));
  EXPECT_EQ(served, "bde");
}

}  // namespace
}  // namespace tailrace::consumer
